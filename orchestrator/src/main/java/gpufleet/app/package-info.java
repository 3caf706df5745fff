/** Plans, starts, follows and bisects runs for any front end. Holds no static state and never exits. */
@org.jspecify.annotations.NullMarked
package gpufleet.app;
