package gpufleet.config;

import gpufleet.config.Problems.Place;
import gpufleet.model.BadUsage;
import gpufleet.model.Fork;
import gpufleet.model.Home;
import gpufleet.model.Lab;
import gpufleet.model.Retention;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;

/** Reads remoteTesting.conf and the recipe that it names. */
public final class LabReader {
    private static final List<Key> REQUIRED = List.of(Key.SERVERS, Key.FORK, Key.BRANCH);

    private LabReader() {}

    /** @throws BadUsage naming every mistake in both */
    public static Lab read(Path file, Consumer<String> warnings) {
        Problems problems = new Problems();
        ConfFile conf = new ConfFile(file.toString(), text(file), problems);
        Path folder = Objects.requireNonNull(file.toAbsolutePath().normalize().getParent());
        for (Key key : REQUIRED) {
            if (conf.top().get(key).isEmpty()) {
                Setting empty = conf.top().settings().get(key);
                problems.error(empty == null ? conf.top().place() : empty.place(), key + " is not set");
            }
        }
        Values values = new Values(folder, problems);
        Vault vault = new Vault(conf.top().get(Key.SECRETS), problems);
        Optional<Setting> named = conf.top().get(Key.RECIPE);
        Place where = named.map(Setting::place).orElse(conf.top().place());
        Optional<RecipeReader.Read> recipe = new RecipeFiles(problems)
                .load(named.map(Setting::text).orElse(BuiltIns.DEFAULT), folder, where)
                .map(root ->
                        new RecipeReader(problems, vault, () -> Baselines.read(Baselines.fileOf(file))).read(root));
        ServersReader servers = new ServersReader(conf, values, vault, recipe, problems);
        List<Lab.Server> fleet = servers.read();
        Optional<Fork> fork = conf.top().get(Key.FORK).map(setting -> fork(setting, folder, vault, problems));
        String sshConfig = conf.top().get(Key.SSH_CONFIG).map(values::sshConfig).orElse(null);
        Retention keep = conf.top().get(Key.KEEP).map(values::retention).orElse(null);
        problems.conclude(warnings);
        RecipeReader.Read checked = recipe.orElseThrow();
        String branch = conf.top().get(Key.BRANCH).orElseThrow().text();
        return new Lab(
                file,
                fork.orElseThrow(),
                branch,
                sshConfig,
                checked.recipe(),
                checked.seed(),
                checked.changes(),
                checked.tools(),
                fleet,
                vault.secrets(),
                keep);
    }

    /** The NOTIFY command, even of a file that has mistakes: those too must be told of. */
    public static Optional<String> notice(Path file) {
        try {
            return new ConfFile(file.toString(), TextFile.read(file), new Problems())
                    .top()
                    .get(Key.NOTIFY)
                    .map(Setting::text);
        } catch (IOException unreadable) {
            return Optional.empty();
        }
    }

    private static String text(Path file) {
        try {
            return TextFile.read(file);
        } catch (IOException e) {
            String mend = Files.exists(file) ? "" : "; 'gpufleet generate-config' writes one, and -c names another";
            throw new BadUsage(file + ": " + e.getMessage() + mend);
        }
    }

    /** As for git, a colon before the first slash makes it a URL. */
    private static Fork fork(Setting setting, Path folder, Vault vault, Problems problems) {
        String typed = setting.text().replaceFirst("^file://", "");
        if (typed.startsWith("-")) {
            problems.error(setting.place(), "FORK must be a git URL or a path, not '" + typed + "'");
        }
        return typed.matches("[^/]+:.*")
                ? new Fork(vault.hideInFork(typed), false)
                : new Fork(Home.resolve(folder, typed).toString(), true);
    }
}
