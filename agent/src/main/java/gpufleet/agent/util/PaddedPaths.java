package gpufleet.agent.util;

import java.util.regex.Pattern;

/** A program that another server built holds this checkout's path filled up with slashes, and prints it so. */
public final class PaddedPaths {
    private static final String LEAST = "/".repeat(16);
    private static final Pattern PADDING = Pattern.compile("(?<=[^\\s/])" + LEAST + "/*+(?=[^\\s/])");

    private PaddedPaths() {}

    public static String shorten(String text) {
        return text.contains(LEAST) ? PADDING.matcher(text).replaceAll("/") : text;
    }
}
