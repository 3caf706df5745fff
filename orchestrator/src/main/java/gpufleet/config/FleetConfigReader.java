package gpufleet.config;

import gpufleet.config.ConfigErrors.Location;
import gpufleet.model.FleetConfig;
import gpufleet.model.Fork;
import gpufleet.model.RetentionPolicy;
import gpufleet.util.HomeDirectory;
import gpufleet.util.UsageException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;

/** Reads remoteTesting.conf and the recipe that it names. */
public final class FleetConfigReader {
    private static final List<ConfKey> REQUIRED = List.of(ConfKey.SERVERS, ConfKey.FORK, ConfKey.BRANCH);

    private static final Duration DEFAULT_CLEAN_BUILD = Duration.ofDays(7);

    private FleetConfigReader() {}

    /** @throws UsageException naming every mistake in both */
    public static FleetConfig read(Path file, Consumer<String> warnings) {
        return read(file, file.toString(), text(file), warnings);
    }

    /** @param name of the text, for messages */
    static FleetConfig read(Path file, String name, String text, Consumer<String> warnings) {
        ConfigErrors errors = new ConfigErrors();
        ConfFile conf = new ConfFile(name, text, errors);
        Path folder = Objects.requireNonNull(file.toAbsolutePath().normalize().getParent());
        for (ConfKey key : REQUIRED) {
            if (conf.top().get(key).isEmpty()) {
                ConfEntry empty = conf.top().settings().get(key);
                errors.error(empty == null ? conf.top().location() : empty.place(), key + " is not set");
            }
        }
        ConfValueParser values = new ConfValueParser(folder, errors);
        SecretExtractor secretExtractor = new SecretExtractor(conf.top().get(ConfKey.SECRETS), errors);
        Optional<ConfEntry> named = conf.top().get(ConfKey.RECIPE);
        Location where = named.map(ConfEntry::place).orElse(conf.top().location());
        Optional<RecipeReader.ParsedRecipe> recipe = new RecipeFiles(errors)
                .load(named.map(ConfEntry::text).orElse(BundledConfigs.DEFAULT), folder, where)
                .map(root -> new RecipeReader(errors, secretExtractor, () -> Baselines.read(Baselines.fileOf(file)))
                        .read(root));
        ServersReader servers = new ServersReader(conf, values, secretExtractor, recipe, errors);
        List<FleetConfig.Server> fleet = servers.read();
        Optional<Fork> fork =
                conf.top().get(ConfKey.FORK).map(setting -> fork(setting, folder, secretExtractor, errors));
        String sshConfig =
                conf.top().get(ConfKey.SSH_CONFIG).map(values::sshConfig).orElse(null);
        RetentionPolicy keep =
                conf.top().get(ConfKey.KEEP).map(values::retention).orElse(null);
        Duration cleanBuild = conf.top()
                .get(ConfKey.CLEAN_BUILD)
                .map(setting -> cleanBuild(setting, errors))
                .orElse(Optional.of(DEFAULT_CLEAN_BUILD))
                .orElse(null);
        errors.throwIfAny(warnings);
        RecipeReader.ParsedRecipe checked = recipe.orElseThrow();
        String branch = conf.top().get(ConfKey.BRANCH).orElseThrow().text();
        return new FleetConfig(
                file,
                fork.orElseThrow(),
                branch,
                sshConfig,
                checked.recipe(),
                checked.seed(),
                checked.changes(),
                checked.tools(),
                fleet,
                secretExtractor.secrets(),
                keep,
                cleanBuild);
    }

    private static Optional<Duration> cleanBuild(ConfEntry setting, ConfigErrors errors) {
        Optional<Duration> age = Durations.parse(setting.text()).filter(time -> !time.isZero());
        if (age.isEmpty() && !setting.text().matches("(?i)never|off|no")) {
            errors.error(
                    setting.place(), "CLEAN_BUILD must be a time such as 7d, or never, not '" + setting.text() + "'");
        }
        return age;
    }

    /** The NOTIFY command, even of a file that has mistakes: those too must be told of. */
    public static Optional<String> notifyCommand(Path file) {
        try {
            return new ConfFile(file.toString(), TextFile.read(file), new ConfigErrors())
                    .top()
                    .get(ConfKey.NOTIFY)
                    .map(ConfEntry::text);
        } catch (IOException unreadable) {
            return Optional.empty();
        }
    }

    private static String text(Path file) {
        try {
            return TextFile.read(file);
        } catch (IOException e) {
            String fix = Files.exists(file) ? "" : "; 'gpufleet generate-config' writes one, and -c names another";
            throw new UsageException(file + ": " + e.getMessage() + fix);
        }
    }

    /** As for git, a colon before the first slash makes it a URL. */
    private static Fork fork(ConfEntry setting, Path folder, SecretExtractor secretExtractor, ConfigErrors errors) {
        String typed = setting.text().replaceFirst("^file://", "");
        if (typed.startsWith("-")) {
            errors.error(setting.place(), "FORK must be a git URL or a path, not '" + typed + "'");
        }
        return typed.matches("[^/]+:.*")
                ? new Fork(secretExtractor.hideInFork(typed), false)
                : new Fork(HomeDirectory.resolve(folder, typed).toString(), true);
    }
}
