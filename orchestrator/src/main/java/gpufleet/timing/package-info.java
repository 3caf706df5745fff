/** Learns how long tests take, and estimates when a run will end. */
@NullMarked
package gpufleet.timing;

import org.jspecify.annotations.NullMarked;
