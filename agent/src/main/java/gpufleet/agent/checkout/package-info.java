/** Locks a server's checkout and brings it to the job's commit. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.checkout;
