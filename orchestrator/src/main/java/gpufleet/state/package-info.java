/** What is known of each server of a run, folded from its journal. */
@org.jspecify.annotations.NullMarked
package gpufleet.state;
