/** Options and report formats that several runners share. */
@NullMarked
package gpufleet.agent.runner.support;

import org.jspecify.annotations.NullMarked;
