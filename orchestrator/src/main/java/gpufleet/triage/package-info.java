/** Finds why a test fails: by repeating it, by running it elsewhere and by bisecting. */
@org.jspecify.annotations.NullMarked
package gpufleet.triage;
