package gpufleet.config;

import gpufleet.agent.protocol.Cluster;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A server's SLURM, SLURM_BUILD and SHARDS. */
final class ClusterReader {
    private static final Pattern WORD = Pattern.compile("(?:[^\\h\"'“”]++|\"[^\"]*+\"|'[^']*+'|“[^”]*+”)++");
    private static final Pattern QUOTED = Pattern.compile("\"([^\"]*)\"|'([^']*)'|“([^”]*)”");
    private static final Pattern OURS =
            Pattern.compile("--(array|dependency|wrap|wait|test-only|quiet|clusters?)(=.*)?|-[adMWQ].*|:");

    private final Function<Key, Optional<Setting>> settings;
    private final Values values;
    private final Problems problems;

    ClusterReader(Function<Key, Optional<Setting>> settings, Values values, Problems problems) {
        this.settings = settings;
        this.values = values;
        this.problems = problems;
    }

    /**
     * Null for a plain server.
     *
     * @param own the keys of its own section; those at the file's top may be meant for other servers
     */
    @Nullable
    Cluster read(Predicate<Key> own) {
        Optional<Setting> slurm = settings.apply(Key.SLURM);
        List<Key> foreign = slurm.isEmpty() ? List.of(Key.SHARDS, Key.SLURM_BUILD) : List.of(Key.POOL, Key.GPUS);
        for (Key key : foreign.stream().filter(own).toList()) {
            // Passing over it would put the work on a login node.
            settings.apply(key)
                    .ifPresent(setting -> problems.error(
                            setting.place(),
                            key
                                    + (slurm.isEmpty()
                                            ? " needs SLURM"
                                            : " cannot go with SLURM, which hands out nodes and cards")));
        }
        if (slurm.isEmpty()) {
            return null;
        }
        int shards = settings.apply(Key.SHARDS)
                .map(setting -> values.count(setting, Cluster.MOST_SHARDS))
                .orElse(1);
        List<String> options = options(slurm.get());
        return new Cluster(
                options,
                settings.apply(Key.SLURM_BUILD).map(this::options).orElse(options),
                IntStream.range(0, shards).boxed().toList(),
                1,
                Cluster.LEAD);
    }

    /** Quotes group words, and nothing is expanded. */
    private List<String> options(Setting setting) {
        String text = setting.text().replaceAll("(^|\\h)[–—]", "$1--").replaceFirst("^sbatch\\b", "");
        if (text.matches("(?i)yes|true")) {
            return List.of();
        }
        List<String> words = WORD.matcher(text)
                .results()
                .map(word -> QUOTED.matcher(word.group()).replaceAll("$1$2$3"))
                .toList();
        if (!Setting.trim(WORD.matcher(text).replaceAll("")).isEmpty()
                || words.isEmpty()
                || !words.get(0).startsWith("-")) {
            problems.error(
                    setting.place(),
                    setting.key()
                            + " takes sbatch's options, such as --partition=gpu --gres=gpu:1, with every quote closed; or yes, for none");
        }
        words.stream()
                .filter(word -> OURS.matcher(word).matches())
                .forEach(word -> problems.error(
                        setting.place(),
                        setting.key() + " cannot hold " + word
                                + ", since gpufleet must submit and follow the jobs itself"));
        return words;
    }
}
