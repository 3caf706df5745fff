/** The server's processes and files. Knows nothing of tests. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.host;
