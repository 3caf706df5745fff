/** Collects what a suite's tests leave behind: their files, and their coverage. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.artifacts;
