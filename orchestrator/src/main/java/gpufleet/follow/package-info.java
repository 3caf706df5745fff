/** Follows a run's jobs to their end, through lost connections and lost servers. */
@org.jspecify.annotations.NullMarked
package gpufleet.follow;
