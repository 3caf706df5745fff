package gpufleet.remote;

import gpufleet.agent.protocol.Bash;
import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.Status;
import gpufleet.model.Address;
import gpufleet.model.Finding;
import gpufleet.model.Lab;
import gpufleet.model.Tools;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;

/** The doctor's checks of one server. They leave nothing there. */
public final class Examination {
    private static final long TOLERATED_SKEW_SECONDS = 60;

    /** systemd ends a session's processes a moment after the logout. */
    private static final Duration AFTER_LOGOUT = Duration.ofSeconds(2);

    private final Lab lab;
    private final Lab.Server server;
    private final List<Finding> findings = new ArrayList<>();

    private Examination(Lab lab, Lab.Server server) {
        this.lab = lab;
        this.server = server;
    }

    public static List<Finding> of(Lab lab, Lab.Server server) {
        Examination examination = new Examination(lab, server);
        try {
            examination.run();
        } catch (IOException e) {
            examination.findings.add(trouble(e));
        }
        return examination.findings;
    }

    /** Empty if the login also works as under cron. */
    public static Optional<Finding> unattendedLogin(Address address) {
        try (Connection unused = Connection.openUnattended(address)) {
            return Optional.empty();
        } catch (IOException e) {
            return Optional.of(
                    new Finding(
                            Finding.Level.WARNING,
                            "cron",
                            "without your ssh agent and control connection the login fails: " + e.getMessage(),
                            "for cron, name a key without a passphrase as IdentityFile, or an agent that outlives your session as IdentityAgent"));
        }
    }

    private static Finding trouble(IOException e) {
        Status status = e instanceof ServerProblem problem ? problem.status() : Status.START_FAILED;
        String[] parts = String.valueOf(e.getMessage()).split("; ", 2);
        String usual = status == Status.START_FAILED
                ? "the account needs bash on its PATH, and a home that it can write to"
                : "check the name, the network and your ssh configuration, until plain ssh gets in";
        return new Finding(
                Finding.Level.PROBLEM,
                status == Status.NO_JAVA ? "java" : "login",
                parts[0],
                parts.length > 1 ? parts[1] : usual);
    }

    private void run() throws IOException {
        List<String> reply;
        try (Connection connection = Connection.open(server.address())) {
            findings.add(Finding.ok("login", server.address().local() ? "this machine" : "works"));
            Scripts scripts = new Scripts(connection, "doctor");
            long before = Instant.now().getEpochSecond();
            String time = String.join("", scripts.ask("date +%s"));
            checkClock(time, before, Instant.now().getEpochSecond());
            reply = scripts.ask(script());
        }
        reply.forEach(this::read);
        if (!server.address().local()) {
            unattendedLogin(server.address()).ifPresent(findings::add);
            LockSupport.parkNanos(AFTER_LOGOUT.toNanos());
        }
        for (String sleeper : Scripts.after("sleeper ", reply)) {
            checkSurvival(sleeper.split(" ", 2));
        }
    }

    private String script() throws IOException {
        String needs = lab.recipe().backends().stream()
                .filter(backend -> server.backends().contains(backend.name()))
                .map(backend -> backend.needs().toString())
                .distinct()
                .collect(Collectors.joining(" "));
        Cluster cluster = server.cluster();
        boolean fetches = !lab.fork().onThisMachine() || server.address().local();
        return Lookup.script(
                        server.address(), server.machine(), fetches ? lab.fork().location() : "", lab.secrets())
                + Scripts.setting(Map.of(
                        "needs",
                        cluster == null ? needs : "",
                        "sbatch_options",
                        cluster == null
                                ? ""
                                : Bash.join(cluster.options()) + " --test-only\n" + Bash.join(cluster.buildOptions())
                                        + " --test-only",
                        "tools",
                        String.join(" ", Tools.of(lab, server.backends())),
                        "recipe_setup",
                        Bash.prelude(lab.secrets().reveal(lab.recipe().setup()), ""),
                        "insists",
                        server.insists() ? "yes" : ""))
                + Resources.text("doctor.sh");
    }

    private void read(String line) {
        String[] fields = line.split("\t", 4);
        if (line.matches("(?s)(ok|warning|problem)(\t.*){3}")) {
            findings.add(new Finding(
                    Finding.Level.valueOf(fields[0].toUpperCase(Locale.ROOT)), fields[1], fields[2], fields[3]));
        } else if (line.startsWith("no-java ")) {
            String why = line.substring("no-java ".length());
            findings.add(trouble(new ServerProblem(
                    Status.NO_JAVA, why.contains("; ") ? why : why + "; correct JAVA, or leave it out")));
        } else if (line.startsWith("need-java ")) {
            try {
                new JavaRuntime(server.address()).checkSuits(line.substring("need-java ".length()));
                findings.add(Finding.ok("java", "there is none; the first run sends a runtime"));
            } catch (ServerProblem e) {
                findings.add(trouble(e));
            }
        }
    }

    private void checkClock(String time, long before, long after) {
        long there = time.matches("\\d{1,12}") ? Long.parseLong(time) : 0;
        long skew = there > after ? there - after : Math.min(0, there - before);
        findings.add(
                Math.abs(skew) <= TOLERATED_SKEW_SECONDS
                        ? Finding.ok("clock", "within " + (Math.abs(skew) + 1) + " s of ours")
                        : new Finding(
                                Finding.Level.WARNING,
                                "clock",
                                Math.abs(skew) + " s " + (skew > 0 ? "ahead of" : "behind") + " ours",
                                "verdicts do not depend on it, but make and certificates do; ask the administrator to turn on NTP"));
    }

    /** @param sleeper the id of the process that the first login left, and its host */
    private void checkSurvival(String[] sleeper) throws IOException {
        List<String> reply;
        try (Connection connection = Connection.open(server.address())) {
            reply = new Scripts(connection, "doctor")
                    .ask(Scripts.setting(Map.of("pid", sleeper[0], "host", sleeper[sleeper.length - 1]))
                            + Resources.text("survivor.sh"));
        }
        if (reply.contains("alive")) {
            findings.add(Finding.ok("logout", "a detached process outlives it"));
        } else if (reply.contains("elsewhere")) {
            findings.add(new Finding(
                    Finding.Level.WARNING,
                    "logout",
                    "not checked: the second login reached another host",
                    "name one login node in SERVERS to check it"));
        } else {
            findings.add(new Finding(
                    Finding.Level.PROBLEM,
                    "logout",
                    "a detached process is killed, so a run cannot outlive its link",
                    "ask the administrator to add you to KillExcludeUsers in logind.conf; until then, avoid --detach"));
        }
    }
}
