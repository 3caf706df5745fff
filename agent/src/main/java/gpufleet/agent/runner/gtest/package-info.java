/** Lists and runs GoogleTest programs. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.runner.gtest;
