/** Shows a run while it is in progress. */
@NullMarked
package gpufleet.report.progress;

import org.jspecify.annotations.NullMarked;
