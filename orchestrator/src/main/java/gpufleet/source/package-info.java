/** Git on the controller: pins the commit, and packs the objects that a server lacks. */
@org.jspecify.annotations.NullMarked
package gpufleet.source;
