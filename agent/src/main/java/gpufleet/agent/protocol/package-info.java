/** What the controller and the agent share: the job that goes in and the journal that comes out. */
@NullMarked
package gpufleet.agent.protocol;

import org.jspecify.annotations.NullMarked;
