/** Unattended runs: the crontab, the lock and the notification. */
@org.jspecify.annotations.NullMarked
package gpufleet.nightly;
