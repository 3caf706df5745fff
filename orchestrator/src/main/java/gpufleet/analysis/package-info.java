/** Compares a run with earlier ones, and groups its failures. */
@NullMarked
package gpufleet.analysis;

import org.jspecify.annotations.NullMarked;
