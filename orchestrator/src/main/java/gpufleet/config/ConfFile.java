package gpufleet.config;

import gpufleet.config.Problems.Place;
import gpufleet.model.NearMiss;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The lines of remoteTesting.conf, by section and key. It is not HOCON or Java properties: both would cut or refuse
 * values that HAT's script takes.
 */
final class ConfFile {
    private static final Pattern SECTION =
            Pattern.compile("(?i)\\[\\h*server\\h+[\"']?([^\\h\"']+?)[\"']?\\h*]\\h*(?:#.*)?");
    private static final Pattern ASSIGNMENT = Pattern.compile("(?i)(?:export\\h++)?([^=]*+)=(.*)", Pattern.DOTALL);

    private final Section top;
    private final Map<String, Section> servers = new LinkedHashMap<>();
    private final List<Stray> strays = new ArrayList<>();
    private final Problems problems;
    private Section current;

    record Section(Place place, Map<Key, Setting> settings) {
        Section(Place place) {
            this(place, new EnumMap<>(Key.class));
        }

        /** An empty value counts as none. */
        Optional<Setting> get(Key key) {
            return Optional.ofNullable(settings.get(key)).filter(s -> !s.text().isEmpty());
        }
    }

    /** A line that sets no key of ours; {@code key} is empty if it sets none at all. */
    private record Stray(Place place, Section section, String key, String line) {}

    ConfFile(String name, String text, Problems problems) {
        this.problems = problems;
        this.top = new Section(new Place(name, 0));
        this.current = top;
        List<String> lines = text.lines().toList();
        for (int i = 0; i < lines.size(); i++) {
            read(lines.get(i), new Place(name, i + 1));
        }
        boolean hatsOwn = isHatsOwn();
        strays.forEach(stray -> report(stray, hatsOwn));
        Stream.concat(Stream.of(top), servers.values().stream())
                .flatMap(section -> section.settings().values().stream())
                .forEach(this::checkValue);
    }

    Section top() {
        return top;
    }

    Map<String, Section> servers() {
        return servers;
    }

    private void read(String raw, Place place) {
        String line = Setting.trim(raw);
        Matcher section = SECTION.matcher(line);
        Matcher assignment = ASSIGNMENT.matcher(line);
        if (section.matches()) {
            current = servers.computeIfAbsent(section.group(1), name -> new Section(place));
        } else if (!line.isEmpty() && !line.startsWith("#")) {
            String name = assignment.matches() ? Setting.trim(assignment.group(1)) : "";
            Key.named(name)
                    .ifPresentOrElse(
                            key -> set(new Setting(key, assignment.group(2), place, raw.startsWith(key + "="))),
                            () -> strays.add(new Stray(place, current, name, line)));
        }
    }

    private void set(Setting setting) {
        Key key = setting.key();
        Setting earlier = current.settings().get(key);
        if (!servers.isEmpty() && !key.aboutAServer()) {
            problems.error(setting.place(), key + " is about the whole run; move it above the first section");
        } else if (earlier != null && earlier.exact() && !setting.exact() && key.knownToHat() && servers.isEmpty()) {
            // HAT's script takes the last line that is spelt exactly.
            if (!earlier.text().equals(setting.text())) {
                problems.warning(
                        setting.place(),
                        "ignored, since line " + earlier.place().line() + " sets " + key + "; remove one of the two");
            }
        } else {
            current.settings().put(key, setting);
        }
    }

    /** HAT's script would accept the file, and nothing in it is meant for gpufleet alone. */
    private boolean isHatsOwn() {
        return servers.isEmpty()
                && Arrays.stream(Key.values())
                        .allMatch(key -> key.knownToHat() == top.settings().containsKey(key));
    }

    private void report(Stray stray, boolean hatsOwn) {
        if (stray.key().isEmpty()) {
            String expected = stray.line().startsWith("[") ? "[server NAME]" : "KEY=value";
            String shown = stray.line().length() > 60 ? stray.line().substring(0, 60) + "…" : stray.line();
            problems.add(stray.place(), !hatsOwn, "expected " + expected + ", but found: " + shown);
            return;
        }
        Optional<Key> meant = NearMiss.of(stray.key(), Key.names()).map(Key::valueOf);
        boolean losesASetting = meant.isPresent() && !stray.section().settings().containsKey(meant.get());
        problems.add(
                stray.place(),
                losesASetting && !hatsOwn,
                "unknown key '" + stray.key() + "'"
                        + meant.map(key -> "; did you mean '" + key + "'?").orElse(" is ignored"));
    }

    private void checkValue(Setting setting) {
        if (setting.hasOpenQuote()) {
            problems.error(setting.place(), "the quote that opens " + setting.key() + "'s value is never closed");
        }
        if (setting.text().indexOf('\uFFFD') >= 0) {
            problems.error(setting.place(), setting.key() + "'s value is not UTF-8 text; save the file as UTF-8");
        }
    }
}
