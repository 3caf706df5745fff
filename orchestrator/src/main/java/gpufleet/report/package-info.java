/** Prints plans, results and history on the console. */
@org.jspecify.annotations.NullMarked
package gpufleet.report;
