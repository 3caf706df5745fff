package gpufleet.config;

import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.Job.Leasing;
import gpufleet.agent.protocol.Job.Machine;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.config.ConfFile.Section;
import gpufleet.model.Address;
import gpufleet.model.Lab.Server;
import gpufleet.model.NearMiss;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The servers of remoteTesting.conf, each with its section laid over the file's top. */
final class ServersReader {
    private static final int MOST_SERVERS = 1000;
    private static final int MOST_JOBS = 9999;
    private static final String DOTS = "...";
    private static final Pattern NAME = Pattern.compile("[^-/$`|&<>\\\\\\p{Cntrl}][^/$`|&<>\\p{Cntrl}]*");

    private final ConfFile conf;
    private final Values values;
    private final Vault vault;
    private final Optional<RecipeReader.Read> recipe;
    private final Problems problems;

    private record Login(String host, @Nullable String user) {}

    /** @param recipe empty if it could not be read */
    ServersReader(ConfFile conf, Values values, Vault vault, Optional<RecipeReader.Read> recipe, Problems problems) {
        this.conf = conf;
        this.values = values;
        this.vault = vault;
        this.recipe = recipe;
        this.problems = problems;
    }

    List<Server> read() {
        List<Login> logins = logins();
        List<Server> servers = new ArrayList<>();
        Set<String> sectionNames = new LinkedHashSet<>();
        for (Login login : logins) {
            // HAT's script lets one host appear with several users.
            boolean twice =
                    logins.stream().filter(l -> l.host().equals(login.host())).count() > 1;
            String name = twice ? login.user() + "@" + login.host() : login.host();
            sectionNames.addAll(List.of(name, login.host()));
            Section none = new Section(conf.top().place());
            Section own = conf.servers().getOrDefault(name, conf.servers().getOrDefault(login.host(), none));
            servers.add(server(name, login, own));
        }
        conf.servers().forEach((name, section) -> {
            if (!logins.isEmpty() && !sectionNames.contains(name)) {
                problems.error(section.place(), "'" + name + "' is not in SERVERS" + NearMiss.hint(name, sectionNames));
            }
        });
        if (logins.isEmpty()) {
            // So that a file without servers still has its other mistakes named.
            server("", new Login("", null), new Section(conf.top().place()));
        }
        return servers;
    }

    private List<Login> logins() {
        Optional<Setting> usersLine = conf.top().get(Key.REMOTE_USERS);
        List<String> hosts =
                conf.top().get(Key.SERVERS).map(s -> names(s, "server")).orElse(List.of());
        List<String> users = usersLine.map(s -> names(s, "user")).orElse(List.of());
        if (users.size() > 1 && !hosts.isEmpty() && users.size() != hosts.size()) {
            problems.add(
                    usersLine.orElseThrow().place(),
                    users.size() < hosts.size(),
                    "REMOTE_USERS has " + users.size() + " names for " + hosts.size()
                            + " SERVERS; give one for each, or one for all");
        }
        Set<Login> logins = new LinkedHashSet<>();
        for (int i = 0; i < hosts.size(); i++) {
            logins.add(new Login(hosts.get(i), users.isEmpty() ? null : users.get(Math.min(i, users.size() - 1))));
        }
        return List.copyOf(logins);
    }

    private List<String> names(Setting setting, String placeholder) {
        List<String> words = setting.words();
        if (words.equals(List.of(placeholder + "1", placeholder + "2", DOTS))) {
            problems.error(
                    setting.place(),
                    "this is still the unedited template; replace '" + setting.text() + "' with your own " + placeholder
                            + "s");
            return List.of();
        }
        if (words.size() > MOST_SERVERS) {
            problems.error(
                    setting.place(), setting.key() + " has " + words.size() + " names; the limit is " + MOST_SERVERS);
            return List.of();
        }
        List<String> names = words.stream().filter(word -> !word.equals(DOTS)).toList();
        if (names.isEmpty()) {
            problems.error(setting.place(), setting.key() + " names no " + placeholder);
        }
        names.stream()
                .filter(name -> !NAME.matcher(name).matches())
                .forEach(name ->
                        problems.error(setting.place(), "'" + name + "' cannot be the name of a " + placeholder));
        return names;
    }

    private Server server(String name, Login login, Section own) {
        // At the file's top, a key of the other kind of server is meant for those, unless there are none.
        boolean mixed = Stream.concat(Stream.of(conf.top()), conf.servers().values().stream())
                        .map(section -> get(section, Key.SLURM).isPresent())
                        .distinct()
                        .count()
                > 1;
        Cluster cluster = new ClusterReader(key -> get(own, key), values, problems)
                .read(key -> !mixed || own.settings().containsKey(key));
        String user = own.get(Key.REMOTE_USERS).flatMap(this::oneUser).orElse(login.user());
        Address address = new Address(
                login.host(),
                user,
                get(own, Key.SSH_CONFIG).map(values::sshConfig).orElse(null),
                required(own, Key.REMOTE_PATH).map(this::checkout).orElse(""),
                get(own, Key.JAVA).map(Setting::text).orElse(null),
                get(own, Key.JAVA_ARCHIVE).map(values::javaArchive).orElse(null),
                new Address.Link(
                        get(own, Key.CONNECTION).map(values::client).orElse(Address.Link.USUAL.client()),
                        get(own, Key.RECONNECT).map(values::millis).orElse(Address.Link.USUAL.reconnectMillis())));
        Machine machine = new Machine(
                name,
                get(own, Key.SETUP).map(Setting::text).map(vault::hideInShell).orElse(""),
                get(own, Key.GPUS)
                        .filter(setting -> cluster == null)
                        .map(values::gpus)
                        .orElse(List.of()),
                get(own, Key.JOBS)
                        .map(setting -> values.count(setting, MOST_JOBS))
                        .orElse(0),
                new Leasing(
                        get(own, Key.LEASE_DIR).map(values::leaseFolder).orElse(Leasing.USUAL.folder()),
                        get(own, Key.GPU_WAIT).map(values::millis).orElse(Leasing.USUAL.waitMillis())),
                vault.names());
        List<String> backends = required(own, Key.BACKENDS).map(this::backends).orElse(List.of());
        return new Server(
                machine,
                address,
                backends,
                own.get(Key.BACKENDS).isPresent(),
                get(own, Key.POOL)
                        .filter(setting -> cluster == null)
                        .map(Setting::text)
                        .orElse(null),
                cluster);
    }

    /** An empty value in a section takes the setting away for that server. */
    private Optional<Setting> get(Section own, Key key) {
        return (own.settings().containsKey(key) ? own : conf.top()).get(key);
    }

    private Optional<Setting> required(Section own, Key key) {
        Optional<Setting> setting = get(own, key);
        if (setting.isEmpty()) {
            Setting empty =
                    own.settings().getOrDefault(key, conf.top().settings().get(key));
            problems.error(empty == null ? own.place() : empty.place(), key + " is not set");
        }
        return setting;
    }

    private Optional<String> oneUser(Setting setting) {
        List<String> users = names(setting, "user");
        if (users.size() > 1) {
            problems.error(setting.place(), "a server's section takes one user");
        }
        return users.stream().findFirst();
    }

    private String checkout(Setting setting) {
        String path = setting.text().replaceAll("(?<=.)/+$", "");
        String subfolder = recipe.map(RecipeReader.Read::subfolder).orElse("");
        if (!subfolder.isEmpty()) {
            path = path.replaceFirst("(?<=[^~/])(?<!HOME|HOME})/+" + Pattern.quote(subfolder) + "$", "");
        }
        if (path.matches("/|\\.|~|\\$HOME|\\$\\{HOME}")) {
            problems.error(setting.place(), "REMOTE_PATH must name a folder of the checkout's own, not '" + path + "'");
        }
        return path;
    }

    private List<String> backends(Setting setting) {
        List<String> backends = new ArrayList<>();
        List<String> known = recipe.stream()
                .flatMap(read -> read.recipe().backends().stream())
                .map(Backend::name)
                .toList();
        for (String word : setting.words()) {
            String name = known.contains(word)
                    ? word
                    : known.stream().filter(word::equalsIgnoreCase).findFirst().orElse(word);
            if (!known.isEmpty() && !known.contains(name)) {
                problems.error(
                        setting.place(), "the recipe has no backend '" + word + "'" + NearMiss.hint(word, known));
            }
            backends.add(name);
        }
        if (backends.isEmpty()) {
            problems.error(setting.place(), "BACKENDS names no backend");
        }
        return backends.stream().distinct().toList();
    }
}
