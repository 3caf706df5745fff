/** Prints plans, results and history on the console. */
@NullMarked
package gpufleet.report;

import org.jspecify.annotations.NullMarked;
