/** The part of the REST API that GitHub and Gitea have in common. It knows nothing of runs. */
@NullMarked
package gpufleet.forge;

import org.jspecify.annotations.NullMarked;
