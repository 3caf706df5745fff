/** Reads remoteTesting.conf and recipes, and says all that is wrong with them at once. */
@org.jspecify.annotations.NullMarked
package gpufleet.config;
