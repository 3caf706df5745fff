package gpufleet.agent.discovery;

import java.util.AbstractSet;
import java.util.Arrays;
import java.util.Iterator;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A suite's names, numbered. A million of them take a tenth of the room that a hash table would. */
public final class SortedNames extends AbstractSet<String> {
    private final String[] names;

    public SortedNames(Stream<String> names) {
        this.names = names.toArray(String[]::new);
        Arrays.sort(this.names);
    }

    /** Negative if it is not here. */
    public int indexOf(String name) {
        return Arrays.binarySearch(names, name);
    }

    /** A name that was given twice. */
    Optional<String> duplicate() {
        return IntStream.range(1, names.length)
                .filter(i -> names[i].equals(names[i - 1]))
                .mapToObj(i -> names[i])
                .findFirst();
    }

    @Override
    public boolean contains(@Nullable Object name) {
        return name instanceof String text && indexOf(text) >= 0;
    }

    @Override
    public Iterator<String> iterator() {
        return Arrays.asList(names).iterator();
    }

    @Override
    public int size() {
        return names.length;
    }
}
