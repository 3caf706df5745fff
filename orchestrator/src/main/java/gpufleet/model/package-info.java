/** The controller's vocabulary, and the pure functions from journals to a verdict. */
@NullMarked
package gpufleet.model;

import org.jspecify.annotations.NullMarked;
