/** Options and report formats that several runners share. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.runner.support;
