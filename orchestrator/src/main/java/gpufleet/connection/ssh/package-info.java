/** The two SSH clients: JSch, and the system's ssh. */
@org.jspecify.annotations.NullMarked
package gpufleet.connection.ssh;
