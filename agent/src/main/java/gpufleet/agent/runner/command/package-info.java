/** Runs any command as a test. */
@NullMarked
package gpufleet.agent.runner.command;

import org.jspecify.annotations.NullMarked;
