/** Helpers that know nothing of gpufleet's domain. */
@NullMarked
package gpufleet.util;

import org.jspecify.annotations.NullMarked;
