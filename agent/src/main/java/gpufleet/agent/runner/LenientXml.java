package gpufleet.agent.runner;

import java.io.IOException;
import java.io.Reader;

/**
 * Makes a test report fit for an XML parser. Real reports hold control characters, raw and as references, which XML
 * forbids; and a parser keeps an attribute whole, so a huge message is cut.
 */
final class LenientXml extends Reader {
    private static final int LONGEST_ATTRIBUTE = 1 << 16;
    private static final int LONGEST_REFERENCE = 12;
    private static final String CDATA = "<![CDATA[";
    private static final char REPLACEMENT = '\uFFFD';

    private final Reader in;
    private final char[] raw = new char[1 << 13];
    private final StringBuilder ready = new StringBuilder();
    private final StringBuilder reference = new StringBuilder();
    private int given;
    private Place place = Place.TEXT;
    private int count;
    private char quote;

    private enum Place {
        TEXT,
        OPENING,
        TAG,
        ATTRIBUTE,
        COMMENT,
        CDATA
    }

    LenientXml(Reader in) {
        this.in = in;
    }

    @Override
    public int read(char[] buffer, int offset, int length) throws IOException {
        while (given == ready.length()) {
            ready.setLength(0);
            given = 0;
            int size = in.read(raw);
            if (size < 0) {
                return -1;
            }
            for (int i = 0; i < size; i++) {
                if (raw[i] != '\uFEFF') {
                    take(allowed(raw[i]) ? raw[i] : REPLACEMENT);
                }
            }
        }
        int size = Math.min(length, ready.length() - given);
        ready.getChars(given, given + size, buffer, offset);
        given += size;
        return size;
    }

    @Override
    public void close() throws IOException {
        in.close();
    }

    private void take(char c) {
        if (place == Place.ATTRIBUTE && c != quote && reference.isEmpty() && ++count > LONGEST_ATTRIBUTE) {
            return;
        }
        if (!reference.isEmpty() || (c == '&' && (place == Place.TEXT || place == Place.ATTRIBUTE))) {
            extendReference(c);
        } else {
            ready.append(c);
            place = after(c);
        }
    }

    private void extendReference(char c) {
        reference.append(c);
        if (c == ';' || reference.length() > LONGEST_REFERENCE) {
            String text = reference.toString();
            boolean forbidden = text.startsWith("&#") && !allowed(codePoint(text));
            ready.append(forbidden ? String.valueOf(REPLACEMENT) : text);
            reference.setLength(0);
        }
    }

    private Place after(char c) {
        return switch (place) {
            case TEXT -> c == '<' ? restart(Place.OPENING) : Place.TEXT;
            case OPENING -> opening(c);
            case TAG -> inTag(c);
            case ATTRIBUTE -> c == quote ? Place.TAG : Place.ATTRIBUTE;
            case COMMENT -> closing(c, '-');
            case CDATA -> closing(c, ']');
        };
    }

    private Place opening(char c) {
        if (c != CDATA.charAt(++count)) {
            return c == '-' ? restart(Place.COMMENT) : inTag(c);
        }
        return count == CDATA.length() - 1 ? restart(Place.CDATA) : Place.OPENING;
    }

    private Place inTag(char c) {
        quote = c;
        return c == '>' ? Place.TEXT : c == '"' || c == '\'' ? restart(Place.ATTRIBUTE) : Place.TAG;
    }

    private Place closing(char c, char doubled) {
        boolean closed = c == '>' && count >= 2;
        count = c == doubled ? count + 1 : 0;
        return closed ? Place.TEXT : place;
    }

    private Place restart(Place next) {
        count = 0;
        return next;
    }

    private static int codePoint(String reference) {
        String digits = reference.substring(2, reference.length() - 1);
        try {
            int point = digits.startsWith("x") ? Integer.parseInt(digits.substring(1), 16) : Integer.parseInt(digits);
            return point >= Character.MIN_SURROGATE && point <= Character.MAX_SURROGATE ? 0 : point;
        } catch (NumberFormatException e) {
            return 0;
        }
    }

    private static boolean allowed(int c) {
        return c >= ' ' ? c != 0xFFFE && c != 0xFFFF : c == '\t' || c == '\n' || c == '\r';
    }
}
