/** Follows a run's jobs to their end, through lost connections and lost servers. */
@NullMarked
package gpufleet.follow;

import org.jspecify.annotations.NullMarked;
