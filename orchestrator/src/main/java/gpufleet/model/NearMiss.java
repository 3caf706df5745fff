package gpufleet.model;

import java.util.Collection;
import java.util.Comparator;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.commons.text.similarity.DamerauLevenshteinDistance;

/** Guesses which name a mistyped one was meant to be. */
public final class NearMiss {
    private static final int MOST_SHOWN = 12;

    private NearMiss() {}

    public static Optional<String> of(String typed, Collection<String> names) {
        int tolerance = typed.length() <= 4 ? 1 : 2;
        return names.stream()
                .filter(name -> distance(typed, name) <= tolerance)
                .min(Comparator.comparingInt((String name) -> distance(typed, name))
                        .thenComparing(Comparator.naturalOrder()));
    }

    /** The end of a message about an unknown name: the guess, or else the choices. */
    public static String hint(String typed, Collection<String> names) {
        String choices = names.stream().limit(MOST_SHOWN).collect(Collectors.joining(", "))
                + (names.size() > MOST_SHOWN ? ", …" : "");
        return of(typed, names)
                .map(name -> "; did you mean '" + name + "'?")
                .orElse(names.isEmpty() ? "" : "; the choices are " + choices);
    }

    private static int distance(String a, String b) {
        return new DamerauLevenshteinDistance().apply(a.toLowerCase(Locale.ROOT), b.toLowerCase(Locale.ROOT));
    }
}
