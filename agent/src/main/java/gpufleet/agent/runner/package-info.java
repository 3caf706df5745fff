/** One class a test framework: makes its commands and reads their output. Starts no process. */
@NullMarked
package gpufleet.agent.runner;

import org.jspecify.annotations.NullMarked;
