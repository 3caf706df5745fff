/** Runs in the JVM under test, on the user's class path, and uses nothing else of the agent. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.junit;
