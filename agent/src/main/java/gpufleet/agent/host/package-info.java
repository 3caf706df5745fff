/** The server's processes and files. Knows nothing of tests. */
@NullMarked
package gpufleet.agent.host;

import org.jspecify.annotations.NullMarked;
