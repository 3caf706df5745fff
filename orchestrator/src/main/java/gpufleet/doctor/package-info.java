/** Checks that a server can run a job, and says what to fix. */
@org.jspecify.annotations.NullMarked
package gpufleet.doctor;
