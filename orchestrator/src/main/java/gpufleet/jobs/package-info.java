/** Seeing and stopping the jobs that the servers are running, whoever started them. */
@org.jspecify.annotations.NullMarked
package gpufleet.jobs;
