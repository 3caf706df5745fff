package gpufleet.agent.util;

import java.util.regex.Pattern;

/** Puts a wrapper, such as {@code mpirun -n 2}, before a command. An empty one changes nothing. */
public final class Wrappers {
    private static final Pattern MORE_THAN_A_PROGRAM = Pattern.compile("[;&|<>()`\\n]|^\\w+=|^(?:source|\\.|cd|exit) ");

    private Wrappers() {}

    /** A plain command gets no shell between it and its wrapper, which may not follow children. */
    public static String wrap(String wrapper, String command) {
        if (wrapper.isBlank()) {
            return command;
        }
        boolean plain =
                !MORE_THAN_A_PROGRAM.matcher(command.replaceAll("'[^']*'", "")).find();
        return wrapper.strip() + " " + (plain ? command : "bash -c " + Bash.quote(command));
    }

    /** For building and listing, since compute-sanitizer fails a program that never calls CUDA. */
    public static String wrapUnlessSanitizer(String wrapper, String command) {
        return wrapper.matches("(?s)\\s*\\S*compute-sanitizer\\b.*") ? command : wrap(wrapper, command);
    }
}
