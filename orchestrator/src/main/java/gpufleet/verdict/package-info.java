/** The pure functions from a plan and its journals to a verdict. */
@NullMarked
package gpufleet.verdict;

import org.jspecify.annotations.NullMarked;
