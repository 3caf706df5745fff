package gpufleet.util;

import java.util.Collection;
import java.util.Comparator;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.commons.text.similarity.DamerauLevenshteinDistance;

/** Guesses which name a mistyped one was meant to be. */
public final class DidYouMean {
    private static final int MAX_SHOWN = 12;

    private DidYouMean() {}

    public static Optional<String> closest(String typed, Collection<String> names) {
        int tolerance = typed.length() <= 4 ? 1 : 2;
        return names.stream()
                .filter(name -> distance(typed, name) <= tolerance)
                .min(Comparator.comparingInt((String name) -> distance(typed, name))
                        .thenComparing(Comparator.naturalOrder()));
    }

    /** The end of a message about an unknown name: the guess, or else the choices. */
    public static String hint(String typed, Collection<String> names) {
        String choices = names.stream().limit(MAX_SHOWN).collect(Collectors.joining(", "))
                + (names.size() > MAX_SHOWN ? ", …" : "");
        return closest(typed, names)
                .map(name -> "; did you mean '" + name + "'?")
                .orElse(names.isEmpty() ? "" : "; the choices are " + choices);
    }

    private static int distance(String a, String b) {
        return new DamerauLevenshteinDistance().apply(a.toLowerCase(Locale.ROOT), b.toLowerCase(Locale.ROOT));
    }
}
