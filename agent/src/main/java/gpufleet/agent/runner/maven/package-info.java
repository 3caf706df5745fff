/** Runs tests through Maven Surefire. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.runner.maven;
