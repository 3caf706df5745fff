/** Lists and runs JUnit tests from a class path. */
@NullMarked
package gpufleet.agent.runner.junit;

import org.jspecify.annotations.NullMarked;
