/** Git on the controller: pins the commit, and packs the objects that a server lacks. */
@NullMarked
package gpufleet.source;

import org.jspecify.annotations.NullMarked;
