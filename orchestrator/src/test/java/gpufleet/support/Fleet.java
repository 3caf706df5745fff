package gpufleet.support;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** Real OpenSSH servers on loopback, with Ed25519 keys only, each with a home of its own. */
public final class Fleet {
    public final Path key;
    public final Path knownHosts;
    public final Path config;

    /** Added to the environment of the servers that are started from now on. */
    public final Map<String, String> env = new HashMap<>();

    /** The words that come before sshd's, from now on. */
    public final List<String> wrapper = new ArrayList<>();

    /** The login shells of the next servers, in turn. Empty if they are to let in the tester's own account. */
    public final List<String> shells = new ArrayList<>();

    private final Map<String, List<String>> commands = new HashMap<>();
    private final Sandbox box;
    private final Map<String, ChildProcess> daemons = new HashMap<>();
    private final Map<String, Integer> ports = new HashMap<>();

    public Fleet(Sandbox box) throws Exception {
        this.box = box;
        this.key = newKey("id");
        this.knownHosts = Sandbox.write(box.root.resolve("known_hosts"), "");
        this.config = Sandbox.write(box.root.resolve("ssh_config"), "");
    }

    /** Servers that let in only an account without privileges, whose login shell is tcsh or fish. */
    public static Fleet unprivileged(Sandbox box) throws Exception {
        Fleet fleet = new Fleet(box);
        fleet.shells.addAll(List.of("tcsh", "fish"));
        return fleet;
    }

    /** Starts the servers and names them in the configuration. */
    public Fleet with(String... names) throws Exception {
        for (String name : names) {
            start(name, "");
        }
        conf(String.join(" ", names));
        return this;
    }

    public void conf(String servers, String... more) throws IOException {
        box.conf("SERVERS=" + servers, "SSH_CONFIG=" + config, String.join("\n", more));
    }

    /** @param settings lines of sshd_config that win over the usual ones */
    public void start(String name, String settings) throws Exception {
        Path sshd = Programs.require("sshd");
        if (System.getProperty("user.name").equals("root")) {
            Files.createDirectories(Path.of("/run/sshd"));
        }
        int port = closedPort();
        Path hostKey = newKey(name + ".host");
        Map<String, String> login = new TreeMap<>(Map.of(
                "HOME",
                Files.createDirectories(home(name)).toString(),
                "MARKS",
                box.env.get("MARKS"),
                "PATH",
                box.env.get("PATH")));
        login.putAll(env);
        List<String> words = new ArrayList<>(wrapper);
        if (!shells.isEmpty()) {
            Map<String, String> account =
                    Account.create(box, Path.of(login.get("HOME")), shells.get(daemons.size() % shells.size()));
            account.forEach((variable, value) -> login.merge(variable, value, (ours, theirs) -> ours + ":" + theirs));
            words.add("env");
            account.forEach((variable, value) -> words.add(variable + "=" + value));
        }
        Path file = Sandbox.write(
                box.root.resolve(name + ".sshd"),
                String.join(
                        "\n",
                        settings,
                        "ListenAddress 127.0.0.1:" + port,
                        "HostKey " + hostKey,
                        "AuthorizedKeysFile " + key + ".pub",
                        "SetEnv"
                                + login.entrySet().stream()
                                        .map(entry -> " \"" + entry + "\"")
                                        .collect(Collectors.joining()),
                        "PidFile none\nStrictModes no\nPasswordAuthentication no\nPermitUserRC no\n"));
        words.addAll(List.of(sshd.toString(), "-D", "-e", "-f", file.toString()));
        commands.put(name, words);
        boot(name);
        trust(port, hostKey);
        alias(name, port);
    }

    public void boot(String name) throws Exception {
        ChildProcess daemon = box.start(commands.get(name));
        Sandbox.until(() -> daemon.err().contains("Server listening"));
        daemons.put(name, daemon);
    }

    /** Sends a signal to the processes that serve its logins. */
    public void signalSessions(String name, String signal) throws Exception {
        List<String> words = new ArrayList<>(List.of("kill", "-" + signal));
        daemon(name)
                .process()
                .descendants()
                .filter(process -> process.info().command().orElse("").contains("sshd"))
                .forEach(process -> words.add("" + process.pid()));
        box.start(words).exit();
    }

    public void trust(int port, Path hostKey) throws IOException {
        String line = "[127.0.0.1]:" + port + " " + Files.readString(Path.of(hostKey + ".pub"));
        Files.writeString(knownHosts, line, StandardOpenOption.APPEND);
    }

    public void alias(String name, int port) throws IOException {
        ports.put(name, port);
        String block = "Host " + name + "\n HostName 127.0.0.1\n Port " + port
                + (shells.isEmpty() ? "" : "\n User " + Account.NAME) + "\n IdentityFile " + key
                + "\n UserKnownHostsFile " + knownHosts + "\n GlobalKnownHostsFile none\n";
        Files.writeString(config, block, StandardOpenOption.APPEND);
    }

    public void editConfig(String from, String to) throws IOException {
        Files.writeString(config, Files.readString(config).replace(from, to));
    }

    public Path home(String name) {
        return box.root.resolve(name);
    }

    public int port(String name) {
        return ports.get(name);
    }

    public ChildProcess daemon(String name) {
        return daemons.get(name);
    }

    public long logins(String name) {
        return daemon(name)
                .err()
                .lines()
                .filter(l -> l.startsWith("Accepted publickey"))
                .count();
    }

    public Path newKey(String name) throws Exception {
        Path file = box.root.resolve(name);
        box.start(List.of("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", file.toString()))
                .exits(0);
        return file;
    }

    public static int closedPort() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }
}
