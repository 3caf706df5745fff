/** The configuration and a run's plan, as plain records. */
@NullMarked
package gpufleet.model;

import org.jspecify.annotations.NullMarked;
