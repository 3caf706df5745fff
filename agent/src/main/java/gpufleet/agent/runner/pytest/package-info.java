/** Lists and runs pytest's tests, with a plugin that reports each one. */
@NullMarked
package gpufleet.agent.runner.pytest;

import org.jspecify.annotations.NullMarked;
