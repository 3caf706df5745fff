/** Lists a suite's tests and selects those that this server runs. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.discovery;
