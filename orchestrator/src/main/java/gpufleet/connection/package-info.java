/** Runs a script on a server, whatever carries it. */
@org.jspecify.annotations.NullMarked
package gpufleet.connection;
