/** Compares what gpufleet reports with what each suite's plain command reports. */
@org.jspecify.annotations.NullMarked
package gpufleet.audit;
