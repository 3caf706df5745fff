/** Plans, starts, follows and bisects runs for any front end. Holds no static state and never exits. */
@NullMarked
package gpufleet.app;

import org.jspecify.annotations.NullMarked;
