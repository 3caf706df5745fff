/** Writes the self-contained HTML pages. */
@org.jspecify.annotations.NullMarked
package gpufleet.report.html;
