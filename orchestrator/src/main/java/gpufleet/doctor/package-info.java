/** Checks that a server can run a job, and says what to fix. */
@NullMarked
package gpufleet.doctor;

import org.jspecify.annotations.NullMarked;
