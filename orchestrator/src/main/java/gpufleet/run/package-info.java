/** Drives a recorded run to its end. */
@NullMarked
package gpufleet.run;

import org.jspecify.annotations.NullMarked;
