/** Writes the self-contained HTML pages. */
@NullMarked
package gpufleet.report.html;

import org.jspecify.annotations.NullMarked;
