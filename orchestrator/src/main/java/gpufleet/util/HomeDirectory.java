package gpufleet.util;

import java.nio.file.Path;

/** The user's home on this machine, as their shell sees it. */
public final class HomeDirectory {
    private HomeDirectory() {}

    public static Path path() {
        return Path.of(System.getenv().getOrDefault("HOME", System.getProperty("user.home")));
    }

    /** Resolves a path as typed in a file that lies in {@code folder}. */
    public static Path resolve(Path folder, String typed) {
        String withinHome = typed.replaceFirst("^(~|\\$HOME|\\$\\{HOME})(/+|$)", "");
        return (withinHome.equals(typed) ? folder : path()).resolve(withinHome).normalize();
    }
}
