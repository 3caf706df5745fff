package gpufleet.config;

import gpufleet.model.BadUsage;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** Collects what is wrong with the configuration, so that one run names it all. */
final class Problems {
    private final List<Found> found = new ArrayList<>();
    private final List<String> files = new ArrayList<>();

    /** @param line 0 for the file as a whole */
    record Place(String file, int line) {
        @Override
        public String toString() {
            return line > 0 ? file + ":" + line : file;
        }
    }

    private record Found(Place place, boolean fatal, String message) {
        @Override
        public String toString() {
            return place + ": " + (fatal ? "" : "warning: ") + message;
        }
    }

    void error(Place place, String message) {
        add(place, true, message);
    }

    void warning(Place place, String message) {
        add(place, false, message);
    }

    void add(Place place, boolean fatal, String message) {
        files.add(place.file());
        found.add(new Found(place, fatal, message));
    }

    /** Throws if there is an error, with the warnings, which often explain it. Otherwise passes them on. */
    void conclude(Consumer<String> warnings) {
        List<Found> all = found.stream()
                .distinct()
                .sorted(Comparator.comparingInt(
                                (Found f) -> files.indexOf(f.place().file()))
                        .thenComparingInt(f -> f.place().line()))
                .toList();
        long errors = all.stream().filter(Found::fatal).count();
        if (errors > 0) {
            throw new BadUsage(errors + (errors == 1 ? " mistake" : " mistakes") + " in the configuration\n"
                    + all.stream().map(Found::toString).collect(Collectors.joining("\n")));
        }
        all.forEach(warning -> warnings.accept(warning.toString()));
    }
}
