/** The pure functions from a plan and its journals to a verdict. */
@org.jspecify.annotations.NullMarked
package gpufleet.verdict;
