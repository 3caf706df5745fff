/** Starts, reads and stops a job on a server. */
@org.jspecify.annotations.NullMarked
package gpufleet.launch;
