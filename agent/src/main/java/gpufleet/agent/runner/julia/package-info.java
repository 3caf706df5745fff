/** Runs Julia's test files. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.runner.julia;
