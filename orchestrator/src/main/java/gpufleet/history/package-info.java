/** An index of the recorded runs, in SQLite. It holds nothing that cannot be made again from them. */
@org.jspecify.annotations.NullMarked
package gpufleet.history;
