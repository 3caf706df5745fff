/** Builds a checkout, reusing the last build where that is safe. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.build;
