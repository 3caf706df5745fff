/** Removes what gpufleet keeps on servers. */
@NullMarked
package gpufleet.cleanup;

import org.jspecify.annotations.NullMarked;
