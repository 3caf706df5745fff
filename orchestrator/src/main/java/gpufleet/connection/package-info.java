/** Runs a script on a server, whatever carries it. */
@NullMarked
package gpufleet.connection;

import org.jspecify.annotations.NullMarked;
