/** Serves the store's pages, files and metrics over HTTP. No request starts, stops or changes a run. */
@NullMarked
package gpufleet.web;

import org.jspecify.annotations.NullMarked;
