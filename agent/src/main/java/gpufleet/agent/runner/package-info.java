/** The contract of a test runner, and how a process's output becomes outcomes. Starts no process. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.runner;
