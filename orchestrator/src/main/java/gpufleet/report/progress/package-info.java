/** Shows a run while it is in progress. */
@org.jspecify.annotations.NullMarked
package gpufleet.report.progress;
