/** The standing service: it polls a forge, keeps a queue of checks on disk, runs them and reports back. */
@NullMarked
package gpufleet.service;

import org.jspecify.annotations.NullMarked;
