/** Runs the selected tests, retries them and records their results. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.execution;
