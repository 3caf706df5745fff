/** Runs the selected tests, retries them and records their results. */
@NullMarked
package gpufleet.agent.execution;

import org.jspecify.annotations.NullMarked;
