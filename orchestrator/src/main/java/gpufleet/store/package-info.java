/** The records in .gpufleet, beside the configuration. */
@NullMarked
package gpufleet.store;

import org.jspecify.annotations.NullMarked;
