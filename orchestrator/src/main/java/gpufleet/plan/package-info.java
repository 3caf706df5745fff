/** Turns the configuration and a command line into one job a server. Touches no server. */
@NullMarked
package gpufleet.plan;

import org.jspecify.annotations.NullMarked;
