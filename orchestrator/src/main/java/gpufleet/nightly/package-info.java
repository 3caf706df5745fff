/** Unattended runs: the crontab, the lock and the notification. */
@NullMarked
package gpufleet.nightly;

import org.jspecify.annotations.NullMarked;
