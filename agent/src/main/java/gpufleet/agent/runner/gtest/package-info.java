/** Lists and runs GoogleTest programs. */
@NullMarked
package gpufleet.agent.runner.gtest;

import org.jspecify.annotations.NullMarked;
