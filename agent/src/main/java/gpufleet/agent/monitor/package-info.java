/** Detects a backend's hardware, and watches its GPUs while tests run. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.monitor;
