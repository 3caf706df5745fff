package gpufleet.agent.util;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;
import java.util.Objects;

/** Exceptions in words for the user. */
public final class Errors {
    private Errors() {}

    /** Java tells many errors of files apart only by their class, and gives just the path as their message. */
    public static String describe(Throwable e) {
        if (e instanceof UncheckedIOException unchecked) {
            return describe(Objects.requireNonNull(unchecked.getCause()));
        } else if (e instanceof AccessDeniedException) {
            return "cannot use " + e.getMessage() + ": permission denied";
        } else if (e instanceof NoSuchFileException) {
            return "cannot use " + e.getMessage() + ": no such file or folder";
        } else if (e.getClass() == FileSystemException.class || e.getClass() == FileNotFoundException.class) {
            return "cannot use " + e.getMessage();
        }
        return e.getClass() == IOException.class ? String.valueOf(e.getMessage()) : e.toString();
    }
}
