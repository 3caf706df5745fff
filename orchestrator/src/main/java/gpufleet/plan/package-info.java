/** Turns the configuration and a command line into one job a server. Touches no server. */
@org.jspecify.annotations.NullMarked
package gpufleet.plan;
