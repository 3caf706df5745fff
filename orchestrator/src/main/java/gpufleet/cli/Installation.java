package gpufleet.cli;

import gpufleet.config.LabReader;
import gpufleet.model.Address;
import gpufleet.model.Finding;
import gpufleet.model.Lab;
import gpufleet.nightly.Crontab;
import gpufleet.remote.Examination;
import gpufleet.report.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** Puts the nightly run into the crontab, as a command that needs nothing of cron's environment. */
final class Installation {
    private final Workspace workspace;
    private final Path conf;

    Installation(Workspace workspace) {
        this.workspace = workspace;
        this.conf = workspace.file().toAbsolutePath().normalize();
    }

    void add(String time, List<Address> servers, List<String> options) throws IOException {
        List<String> words = new ArrayList<>(List.of("/usr/bin/env", "PATH=" + path()));
        words.addAll(program());
        words.addAll(List.of("nightly", "-c", conf.toString()));
        words.addAll(options);
        Crontab crontab = new Crontab(conf);
        String line = crontab.line(time, words);
        workspace
                .out()
                .println((crontab.set(line) ? "Replaced its line in" : "Added to") + " your crontab:\n"
                        + Text.line(line));
        warn(servers);
    }

    void remove() throws IOException {
        workspace
                .out()
                .println(
                        new Crontab(conf).set(null)
                                ? "Removed its line from your crontab."
                                : "Your crontab has no line for " + conf + ".");
    }

    private void warn(List<Address> servers) {
        Lab lab = workspace.lab();
        List<Optional<Finding>> logins = servers.stream()
                .map(address -> CompletableFuture.supplyAsync(
                        () -> Examination.unattendedLogin(address), task -> new Thread(task).start()))
                .toList()
                .stream()
                .map(CompletableFuture::join)
                .toList();
        for (int i = 0; i < servers.size(); i++) {
            String host = servers.get(i).host();
            logins.get(i).ifPresent(finding -> warn(host + ": " + finding.text() + "; " + finding.mend()));
        }
        lab.servers().get(0).machine().secrets().stream()
                .filter(name -> System.getenv(name) != null)
                .forEach(name -> warn(
                        "cron will not have the variable " + name + "; set it in SETUP, from a file on the server"));
        if (LabReader.notice(conf).isEmpty()) {
            warn("NOTIFY is not set, so notices reach you only if cron can send mail");
        }
    }

    private void warn(String text) {
        workspace.err().println("warning: " + Text.line(text));
    }

    /** The launcher finds another Java if this one is ever removed. */
    private static List<String> program() {
        String home = System.getProperty("java.home");
        String script = System.getProperty("gpufleet.script");
        return script != null
                ? List.of("JAVA_HOME=" + home, script)
                : List.of(
                        "LC_ALL=C.UTF-8",
                        home + "/bin/java",
                        "-jar",
                        Path.of(System.getProperty("java.class.path"))
                                .toAbsolutePath()
                                .normalize()
                                .toString());
    }

    /** Where the programs that we start are found now. The whole PATH may be too long for cron. */
    private static String path() {
        Set<String> folders = new LinkedHashSet<>();
        for (String program : List.of("ssh", "git", "bash", "mvn")) {
            Stream.of(System.getenv().getOrDefault("PATH", "").split(":", -1))
                    .filter(folder -> folder.startsWith("/") && Files.isExecutable(Path.of(folder, program)))
                    .findFirst()
                    .ifPresent(folders::add);
        }
        List<String> usual = List.of("/usr/local/bin", "/usr/bin", "/bin");
        folders.removeAll(usual);
        folders.addAll(usual);
        return String.join(":", folders);
    }
}
