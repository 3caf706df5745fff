/** What every step of a job uses: the journal, the job's folders and the recipe's shell. */
@NullMarked
package gpufleet.agent.job;

import org.jspecify.annotations.NullMarked;
