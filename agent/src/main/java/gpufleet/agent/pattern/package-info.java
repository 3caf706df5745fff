/** The patterns by which users and recipes name tests. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.pattern;
