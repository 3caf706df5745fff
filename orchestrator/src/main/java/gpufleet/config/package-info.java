/** Reads remoteTesting.conf and recipes, and says all that is wrong with them at once. */
@NullMarked
package gpufleet.config;

import org.jspecify.annotations.NullMarked;
