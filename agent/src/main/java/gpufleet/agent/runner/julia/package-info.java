/** Runs Julia's test files. */
@NullMarked
package gpufleet.agent.runner.julia;

import org.jspecify.annotations.NullMarked;
