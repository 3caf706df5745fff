/** Helpers that know nothing of gpufleet's domain. */
@org.jspecify.annotations.NullMarked
package gpufleet.util;
