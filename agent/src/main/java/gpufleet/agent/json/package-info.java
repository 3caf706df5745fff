/** Reads and writes records as JSON, under their stored names. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.json;
