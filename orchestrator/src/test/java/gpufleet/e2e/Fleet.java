package gpufleet.e2e;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Real OpenSSH servers on loopback, with Ed25519 keys only, each with a home of its own. */
final class Fleet {
    final Path key;
    final Path knownHosts;
    final Path config;

    private final Sandbox box;
    private final Map<String, Started> daemons = new HashMap<>();
    private final Map<String, Integer> ports = new HashMap<>();

    Fleet(Sandbox box) throws Exception {
        this.box = box;
        this.key = newKey("id");
        this.knownHosts = Sandbox.write(box.root.resolve("known_hosts"), "");
        this.config = Sandbox.write(box.root.resolve("ssh_config"), "");
    }

    /** Starts the servers and names them in the configuration. */
    Fleet with(String... names) throws Exception {
        for (String name : names) {
            start(name, "");
        }
        conf(String.join(" ", names));
        return this;
    }

    void conf(String servers, String... more) throws IOException {
        box.conf("SERVERS=" + servers, "SSH_CONFIG=" + config, String.join("\n", more));
    }

    /** @param settings lines of sshd_config that win over the usual ones */
    void start(String name, String settings) throws Exception {
        Path sshd = Programs.require("sshd");
        if (System.getProperty("user.name").equals("root")) {
            Files.createDirectories(Path.of("/run/sshd"));
        }
        int port = closedPort();
        Path hostKey = newKey(name + ".host");
        Path file = Sandbox.write(
                box.root.resolve(name + ".sshd"),
                String.join(
                        "\n",
                        settings,
                        "ListenAddress 127.0.0.1:" + port,
                        "HostKey " + hostKey,
                        "AuthorizedKeysFile " + key + ".pub",
                        "SetEnv HOME=" + Files.createDirectories(home(name)) + " MARKS=" + box.env.get("MARKS")
                                + " \"PATH=" + box.env.get("PATH") + "\"",
                        "PidFile none\nStrictModes no\nPasswordAuthentication no\nPermitUserRC no\n"));
        Started daemon = box.start(List.of(sshd.toString(), "-D", "-e", "-f", file.toString()));
        Sandbox.until(() -> daemon.err().contains("Server listening"));
        daemons.put(name, daemon);
        trust(port, hostKey);
        alias(name, port);
    }

    void trust(int port, Path hostKey) throws IOException {
        String line = "[127.0.0.1]:" + port + " " + Files.readString(Path.of(hostKey + ".pub"));
        Files.writeString(knownHosts, line, StandardOpenOption.APPEND);
    }

    void alias(String name, int port) throws IOException {
        ports.put(name, port);
        String block = "Host " + name + "\n HostName 127.0.0.1\n Port " + port + "\n IdentityFile " + key
                + "\n UserKnownHostsFile " + knownHosts + "\n GlobalKnownHostsFile none\n";
        Files.writeString(config, block, StandardOpenOption.APPEND);
    }

    void editConfig(String from, String to) throws IOException {
        Files.writeString(config, Files.readString(config).replace(from, to));
    }

    Path home(String name) {
        return box.root.resolve(name);
    }

    int port(String name) {
        return ports.get(name);
    }

    Started daemon(String name) {
        return daemons.get(name);
    }

    long logins(String name) {
        return daemon(name)
                .err()
                .lines()
                .filter(l -> l.startsWith("Accepted publickey"))
                .count();
    }

    Path newKey(String name) throws Exception {
        Path file = box.root.resolve(name);
        box.start(List.of("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", file.toString()))
                .exits(0);
        return file;
    }

    static int closedPort() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }
}
