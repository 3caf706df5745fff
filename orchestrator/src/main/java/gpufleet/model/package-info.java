/** The configuration and a run's plan, as plain records. */
@org.jspecify.annotations.NullMarked
package gpufleet.model;
