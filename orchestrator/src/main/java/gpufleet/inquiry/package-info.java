/** Runs tests again to find out why they fail: triage and bisection. */
@NullMarked
package gpufleet.inquiry;

import org.jspecify.annotations.NullMarked;
