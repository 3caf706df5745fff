package gpufleet.agent.runner;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Random;
import java.util.function.UnaryOperator;

/** What can happen to output on its way to a parser. */
final class Damage {
    private Damage() {}

    static UnaryOperator<byte[]> any(long seed) {
        Random random = new Random(seed);
        return bytes -> switch (Math.floorMod(seed, 3)) {
            case 0 -> cut(bytes, random);
            case 1 -> corrupt(bytes, random);
            default -> interleave(bytes, random);
        };
    }

    static byte[] cut(byte[] bytes, Random random) {
        return Arrays.copyOf(bytes, random.nextInt(bytes.length + 1));
    }

    private static byte[] corrupt(byte[] bytes, Random random) {
        byte[] changed = bytes.clone();
        for (int i = 0; i < 1 + random.nextInt(20) && bytes.length > 0; i++) {
            changed[random.nextInt(bytes.length)] = (byte) random.nextInt(256);
        }
        return changed;
    }

    /** As if two processes wrote it to one pipe, not always in whole lines. */
    private static byte[] interleave(byte[] bytes, Random random) {
        List<String> pieces =
                List.of(new String(bytes, ISO_8859_1).split(random.nextBoolean() ? "(?<=\n)" : "(?<=[\n\\]])"));
        List<Deque<String>> writers = List.of(new ArrayDeque<>(pieces), new ArrayDeque<>(pieces));
        StringBuilder mixed = new StringBuilder();
        while (writers.stream().anyMatch(writer -> !writer.isEmpty())) {
            Deque<String> writer = writers.get(random.nextInt(2));
            mixed.append(writer.isEmpty() ? "" : writer.poll());
        }
        return mixed.toString().getBytes(ISO_8859_1);
    }
}
