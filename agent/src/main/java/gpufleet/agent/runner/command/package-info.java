/** Runs any command as a test. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.runner.command;
