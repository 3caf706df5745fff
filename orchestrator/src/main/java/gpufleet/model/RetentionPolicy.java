package gpufleet.model;

import java.time.Duration;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Which runs are kept: the newest few, or those younger than some age. The latest always is.
 *
 * @param age null if only the number counts
 */
public record RetentionPolicy(int runs, @Nullable Duration age) {
    public static final RetentionPolicy DEFAULT = new RetentionPolicy(1, Duration.ofDays(90));
    public static final String FORMS = "a number of runs or an age, such as 50, 12h, 30d or 8w";

    private static final Pattern FORM =
            Pattern.compile("(?i)(\\d{1,6}) *(?:runs?|(h)(?:ours?)?|(d)(?:ays?)?|(w)(?:eeks?)?)?");

    public static Optional<RetentionPolicy> parse(String typed) {
        Matcher form = FORM.matcher(typed);
        if (!form.matches()) {
            return Optional.empty();
        }
        int count = Integer.parseInt(form.group(1));
        long hours = form.group(2) != null ? 1 : form.group(3) != null ? 24 : form.group(4) != null ? 7 * 24 : 0;
        return Optional.of(
                hours == 0
                        ? new RetentionPolicy(Math.max(1, count), null)
                        : new RetentionPolicy(1, Duration.ofHours(hours * count)));
    }

    /** @param newer how many runs came after it */
    public boolean keeps(int newer, Duration ownAge) {
        return newer < runs || (age != null && ownAge.compareTo(age) < 0);
    }

    @Override
    public String toString() {
        if (age == null) {
            return runs == 1 ? "the latest run" : "the latest " + runs + " runs";
        }
        return "the runs of the last " + (age.toHoursPart() == 0 ? age.toDays() + " days" : age.toHours() + " hours");
    }
}
