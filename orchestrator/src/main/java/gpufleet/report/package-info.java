/** Shows a run: progress, the closing summary, JSON and JUnit XML. */
@NullMarked
package gpufleet.report;

import org.jspecify.annotations.NullMarked;
