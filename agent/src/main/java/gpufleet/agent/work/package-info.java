/** The steps of a job: checkout, build, listing and running. */
@NullMarked
package gpufleet.agent.work;

import org.jspecify.annotations.NullMarked;
