/** Lists and runs pytest's tests, with a plugin that reports each one. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.runner.pytest;
