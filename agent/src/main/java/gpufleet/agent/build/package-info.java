/** Builds a checkout, reusing the last build where that is safe. */
@NullMarked
package gpufleet.agent.build;

import org.jspecify.annotations.NullMarked;
