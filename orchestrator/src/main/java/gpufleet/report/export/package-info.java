/** Writes results as JSON and JUnit XML. */
@org.jspecify.annotations.NullMarked
package gpufleet.report.export;
