/** The two SSH clients: JSch, and the system's ssh. */
@NullMarked
package gpufleet.connection.ssh;

import org.jspecify.annotations.NullMarked;
