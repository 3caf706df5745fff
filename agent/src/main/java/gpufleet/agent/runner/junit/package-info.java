/** Lists and runs JUnit tests from a class path. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.runner.junit;
