/** Finds why a test fails: by repeating it, by running it elsewhere and by bisecting. */
@NullMarked
package gpufleet.triage;

import org.jspecify.annotations.NullMarked;
