/** An index of the recorded runs, in SQLite. It holds nothing that cannot be made again from them. */
@NullMarked
package gpufleet.history;

import org.jspecify.annotations.NullMarked;
