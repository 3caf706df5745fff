/** Lists and runs the tests of OpenJDK's HAT. */
@NullMarked
package gpufleet.agent.runner.hat;

import org.jspecify.annotations.NullMarked;
