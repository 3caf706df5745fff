package gpufleet.remote;

import gpufleet.agent.protocol.Bash;
import gpufleet.agent.protocol.Status;
import gpufleet.model.Address;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** What {@code ssh -G} says of a server: the user's configuration with its includes and matches applied. */
final class SshSettings {
    private static final Pattern TOKEN = Pattern.compile("%(.)|\\$\\{(\\w+)}|^\\$(\\w+)$|^~(?=/)");

    private final Address address;
    private final Map<String, List<String>> values = new HashMap<>();

    SshSettings(Address address) throws ServerProblem {
        this.address = address;
        List<String> words = ssh("-G");
        if (address.user() != null) {
            words.addAll(List.of("-l", address.user()));
        }
        words.addAll(List.of("--", address.host()));
        OpenSsh.Answer answer = OpenSsh.ask(words);
        if (answer.status() != 0) {
            throw new ServerProblem(Status.UNREACHABLE, "ssh cannot read its configuration: " + answer.complaint());
        }
        for (String line : answer.lines()) {
            String[] pair = line.split(" ", 2);
            values.computeIfAbsent(pair[0], key -> new ArrayList<>()).add(pair[pair.length - 1]);
        }
    }

    String host() {
        return get("hostname").orElse(address.host());
    }

    int port() {
        return Integer.parseInt(get("port").orElse("22"));
    }

    String user() {
        return get("user").orElse(System.getProperty("user.name"));
    }

    /** The name under which known hosts list the server. */
    String keyName() {
        return get("hostkeyalias").orElse(port() == 22 ? host() : "[" + host() + "]:" + port());
    }

    int connectSeconds() {
        return get("connecttimeout")
                .map(Integer::valueOf)
                .filter(seconds -> seconds > 0)
                .orElse(20);
    }

    boolean identitiesOnly() {
        return get("identitiesonly").equals(Optional.of("yes"));
    }

    List<Path> files(String key) {
        return values.getOrDefault(key, List.of()).stream()
                .map(file -> Path.of(expand(file)))
                .filter(Files::isRegularFile)
                .toList();
    }

    /** They come on one line, with nothing to tell a space in a name from one between names; so both are tried. */
    List<Path> knownHosts() {
        return Stream.of("userknownhostsfile", "globalknownhostsfile")
                .flatMap(key -> get(key).stream())
                .flatMap(line -> Stream.concat(Stream.of(line.split(" ")), Stream.of(line.split(" (?=[/~%])"))))
                .distinct()
                .map(file -> Path.of(expand(file)))
                .filter(Files::isRegularFile)
                .toList();
    }

    Optional<Path> agentSocket() {
        String named =
                values.getOrDefault("identityagent", List.of("SSH_AUTH_SOCK")).get(0);
        String socket = expand(named.equals("SSH_AUTH_SOCK") ? "$SSH_AUTH_SOCK" : named);
        return socket.isEmpty() || socket.equals("none") ? Optional.empty() : Optional.of(Path.of(socket));
    }

    /** The shell command whose standard streams lead to the server, if it is not reached directly. */
    Optional<String> proxyCommand() {
        return get("proxycommand")
                .map(this::expandPercents)
                .or(() -> get("proxyjump").map(this::jump));
    }

    /** The command with which the user can try the login by hand. */
    String byHand() {
        List<String> words = ssh();
        words.add(address.user() == null ? address.host() : address.user() + "@" + address.host());
        return Bash.join(words);
    }

    private String jump(String hops) {
        int last = hops.lastIndexOf(',');
        List<String> words = ssh("-oBatchMode=yes", "-W", "[" + host() + "]:" + port());
        if (last > 0) {
            words.addAll(List.of("-J", hops.substring(0, last)));
        }
        words.add("ssh://" + hops.substring(last + 1).replaceFirst("^ssh://", ""));
        return Bash.join(words);
    }

    private List<String> ssh(String... options) {
        List<String> words = new ArrayList<>(List.of("ssh"));
        if (address.sshConfig() != null) {
            words.addAll(List.of("-F", address.sshConfig()));
        }
        words.addAll(List.of(options));
        return words;
    }

    private Optional<String> get(String key) {
        return values.getOrDefault(key, List.of()).stream()
                .filter(v -> !v.equals("none"))
                .findFirst();
    }

    private String expand(String path) {
        return TOKEN.matcher(path).replaceAll(token -> {
            String variable = token.group(2) != null ? token.group(2) : token.group(3);
            String letter = token.group(1) == null ? "d" : token.group(1);
            return Matcher.quoteReplacement(
                    variable != null ? System.getenv().getOrDefault(variable, "") : percent(letter));
        });
    }

    private String expandPercents(String command) {
        return Pattern.compile("%(.)").matcher(command).replaceAll(m -> Matcher.quoteReplacement(percent(m.group(1))));
    }

    /** Like ssh, it takes the home from the account and not from HOME. */
    private String percent(String letter) {
        return switch (letter) {
            case "d" -> System.getProperty("user.home");
            case "u" -> System.getProperty("user.name");
            case "h" -> host();
            case "n" -> address.host();
            case "k" -> get("hostkeyalias").orElse(address.host());
            case "p" -> Integer.toString(port());
            case "r" -> user();
            case "%" -> "%";
            default -> "%" + letter;
        };
    }
}
