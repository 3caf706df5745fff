/** Reaches a server, and starts, follows and stops a job there. */
@NullMarked
package gpufleet.remote;

import org.jspecify.annotations.NullMarked;
