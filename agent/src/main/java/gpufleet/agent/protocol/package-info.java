/** What the controller and the agent share: the job that goes in and the journal that comes out. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.protocol;
