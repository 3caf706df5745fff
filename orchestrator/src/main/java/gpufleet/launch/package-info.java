/** Starts, reads and stops a job on a server. */
@NullMarked
package gpufleet.launch;

import org.jspecify.annotations.NullMarked;
