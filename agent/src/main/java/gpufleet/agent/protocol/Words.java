package gpufleet.agent.protocol;

import java.util.Locale;

/** The one spelling of an enum constant in files and on screen. */
public final class Words {
    private Words() {}

    public static String of(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT);
    }
}
