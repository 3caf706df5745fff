/** Writes results as JSON and JUnit XML. */
@NullMarked
package gpufleet.report.export;

import org.jspecify.annotations.NullMarked;
