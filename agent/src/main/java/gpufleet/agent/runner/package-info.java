/** The contract of a test runner, and how a process's output becomes outcomes. Starts no process. */
@NullMarked
package gpufleet.agent.runner;

import org.jspecify.annotations.NullMarked;
