/** Lists and runs CTest's tests. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.runner.ctest;
