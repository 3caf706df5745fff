/** Locks a server's checkout and brings it to the job's commit. */
@NullMarked
package gpufleet.agent.checkout;

import org.jspecify.annotations.NullMarked;
