/** Runs in the JVM under test, on the user's class path, and uses nothing else of the agent. */
@NullMarked
package gpufleet.agent.junit;

import org.jspecify.annotations.NullMarked;
