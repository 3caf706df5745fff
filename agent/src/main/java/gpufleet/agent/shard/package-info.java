/** How a suite is split among jobs, and the orders that move work between them. Both ends store these. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.shard;
