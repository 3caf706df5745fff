/** What every step of a job uses: the journal, the job's folders and the recipe's shell. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.job;
