/** What an unattended run needs round it: the crontab, a lock and the notice's command. */
@NullMarked
package gpufleet.nightly;

import org.jspecify.annotations.NullMarked;
