/** Lists and runs the tests of OpenJDK's HAT. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.runner.hat;
