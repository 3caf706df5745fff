package gpufleet.agent.products;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.checkout.CheckoutPlace;
import gpufleet.agent.transfer.ChunkStore;
import gpufleet.agent.transfer.Manifest;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;

/**
 * Replaces the builder's checkout path with this checkout's in the built files. A binary file must keep its offsets, so
 * there the new path is filled up with slashes. The builder's path is padded to leave room for that, and any padding
 * that remains reveals a missed occurrence.
 *
 * @param from the builder's paths, the longest first
 */
record Relocation(List<String> from, String to) {
    static final Relocation NONE = new Relocation(List.of(), "");

    /** Part of the builder's path, by which that is recognized. */
    static final String PIECE = CheckoutPlace.PADDING.repeat(4);

    String apply(String text) {
        String moved = text;
        for (String root : from) {
            moved = moved.replace(root, to);
        }
        return moved;
    }

    /** Returns false if some of the builder's path is left in the file. */
    boolean copy(Manifest.Entry file, ChunkStore chunks, OutputStream out) throws IOException {
        int longest = from.isEmpty() ? 0 : bytes(from.get(0)).length();
        boolean whole = true;
        String held = "";
        for (String chunk : file.chunks()) {
            String text = held + new String(chunks.plain(chunk), ISO_8859_1);
            for (String root : from) {
                text = text.replace(bytes(root), replacement(bytes(root), file.kind() == Manifest.Kind.BINARY));
            }
            // Hold back the end, since a path may continue in the next chunk.
            int done = Math.max(0, text.length() - longest);
            int piece = from.isEmpty() ? -1 : text.indexOf(PIECE);
            whole &= piece < 0 || piece >= done;
            out.write(text.substring(0, done).getBytes(ISO_8859_1));
            held = text.substring(done);
        }
        out.write(held.getBytes(ISO_8859_1));
        return whole && !held.contains(PIECE);
    }

    private String replacement(String root, boolean keepLength) {
        String path = bytes(to);
        int last = path.lastIndexOf('/');
        int spare = root.length() - path.length();
        if (!keepLength) {
            return path;
        }
        return spare < 0 ? root : path.substring(0, last) + "/".repeat(spare) + path.substring(last);
    }

    /** The text's UTF-8 bytes, as a string with one character for each byte. */
    private static String bytes(String text) {
        return new String(text.getBytes(UTF_8), ISO_8859_1);
    }
}
