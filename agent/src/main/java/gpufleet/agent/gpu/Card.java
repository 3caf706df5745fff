package gpufleet.agent.gpu;

import org.jspecify.annotations.Nullable;

/**
 * One device.
 *
 * @param uuid null if a command cannot be confined to it
 * @param memory in bytes, or null if unknown
 */
public record Card(
        String model, @Nullable String uuid, @Nullable Long memory) {}
