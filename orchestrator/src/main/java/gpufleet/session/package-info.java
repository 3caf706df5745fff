/** Runs a person's command on a server, with a test's set-up and lease. */
@org.jspecify.annotations.NullMarked
package gpufleet.session;
