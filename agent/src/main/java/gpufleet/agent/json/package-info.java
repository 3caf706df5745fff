/** Reads and writes records as JSON, under their stored names. */
@NullMarked
package gpufleet.agent.json;

import org.jspecify.annotations.NullMarked;
