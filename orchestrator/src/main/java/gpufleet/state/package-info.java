/** What is known of each server of a run, folded from its journal. */
@NullMarked
package gpufleet.state;

import org.jspecify.annotations.NullMarked;
