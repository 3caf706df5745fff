/** Lists and runs CTest's tests. */
@NullMarked
package gpufleet.agent.runner.ctest;

import org.jspecify.annotations.NullMarked;
