package gpufleet.agent.runner;

import gpufleet.agent.protocol.Exit;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.agent.protocol.Unit;
import gpufleet.agent.runner.Transcript.Reach;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Surefire, as one open unit: only the POM knows which tests it takes, and two Mavens in one tree get in each other's way.
 * The sources give the names that {@code list} shows, and the methods of a class whose fork died.
 */
final class MavenRunner implements Runner {
    private static final String REPORTS = "**/{surefire,failsafe}-reports/TEST-*.xml";
    private static final String ANNOTATIONS = "Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate";
    private static final Pattern SOURCE =
            Pattern.compile(".*/src/test/java/(.*/)?(Test\\w*|\\w*(Tests?|TestCase))\\.java");
    private static final Pattern RUNNING = Pattern.compile("(?:\\[INFO\\] )?Running ([\\w.$]+)");
    private static final Pattern ENDED = Pattern.compile("Tests run: .* -+ in ([\\w.$]+)");
    private static final Pattern CRASHED = Pattern.compile("\\[ERROR\\] ([\\w.$]+)");

    private final SuiteKeys keys;

    MavenRunner(SuiteKeys keys) {
        this.keys = keys;
    }

    @Override
    public Optional<String> listCommand(Path scratch) {
        return Optional.empty();
    }

    @Override
    public List<Unit> units(Listing listing) {
        return List.of(Unit.open(keys.suite().name()));
    }

    @Override
    public Traits traits(String name) {
        return Traits.SHARED_REPORTS;
    }

    /** Surefire would read anything else as a list, an exclusion or a regular expression. */
    @Override
    public boolean mayHold(Unit open, TestPattern pattern) {
        return pattern.text().matches("[\\w.$*?]+(#.*)?");
    }

    @Override
    public List<Unit> preview(Unit open) throws IOException {
        List<Unit> units = new ArrayList<>();
        try (Stream<Path> files = Files.walk(keys.dir())) {
            for (Path file : files.filter(f -> SOURCE.matcher(f.toString()).matches())
                    .sorted()
                    .toList()) {
                units.add(JavaSources.unit(file, ANNOTATIONS));
            }
        }
        return units.stream().filter(unit -> !unit.tests().isEmpty()).toList();
    }

    @Override
    public Invocation invocation(Batch batch, Path scratch) throws IOException {
        // Without the last, a failure in one module would keep the next from running.
        List<String> options = new ArrayList<>(List.of("-B", "-Dmaven.test.failure.ignore=true"));
        List<String> done =
                batch.except().stream().map(MavenRunner::outerClass).distinct().toList();
        if (!batch.only().isEmpty()) {
            Stream<String> chosen = batch.only().stream()
                    .map(name -> name.replaceFirst("[(\\[].*", ""))
                    .distinct();
            options.add("-Dtest="
                    + String.join(
                            ",",
                            Stream.concat(chosen, done.stream().map(type -> "!" + type))
                                    .toList()));
            options.addAll(List.of("-Dsurefire.failIfNoSpecifiedTests=false", "-DfailIfNoTests=false"));
        } else if (!done.isEmpty()) {
            // Unlike -Dtest, this adds to the POM's own includes and excludes.
            Stream<String> files = done.stream().map(type -> type.replace('.', '/') + ".java");
            Path list = Files.write(
                    scratch.resolve("gpufleet-excludes"),
                    Stream.concat(files, Stream.of("**/*$*")).toList());
            options.add("-Dsurefire.excludesFile=" + list);
        }
        return new Start(keys.wrapped(keys.command(options)), batch, new FreshFiles(keys.dir(), REPORTS));
    }

    private static String outerClass(String test) {
        return test.replaceFirst("(?s)[#$].*", "");
    }

    private final class Start implements Invocation {
        private final String command;
        private final Batch batch;
        private final FreshFiles reports;
        private final Set<String> inFlight = new LinkedHashSet<>();
        private int classes;
        private boolean forkDied;
        private boolean namesCrashed;

        Start(String command, Batch batch, FreshFiles reports) {
            this.command = command;
            this.batch = batch;
            this.reports = reports;
        }

        @Override
        public String command() {
            return command;
        }

        @Override
        public synchronized long progress() {
            return classes;
        }

        @Override
        public synchronized void read(String line) {
            Matcher running = RUNNING.matcher(line);
            Matcher ended = ENDED.matcher(line);
            Matcher crashed = CRASHED.matcher(line);
            if (running.matches()) {
                inFlight.add(running.group(1));
                classes++;
            } else if (ended.find()) {
                inFlight.remove(ended.group(1));
            } else if (namesCrashed && crashed.matches()) {
                inFlight.add(crashed.group(1));
            } else {
                namesCrashed = line.endsWith("Crashed tests:");
                forkDied |= line.matches("\\[ERROR\\].*(forked VM terminated|(timeout|error) in the fork).*");
            }
        }

        @Override
        public synchronized Transcript finish(Exit exit) throws IOException {
            List<Result> results = JunitXml.read(reports.fresh(), batch.name());
            boolean died = forkDied || exit.timedOut() || exit.signalled();
            Reach reach = died ? Reach.CUT_SHORT : classes + results.size() == 0 ? Reach.NEVER_BEGAN : Reach.FINISHED;
            // Failed tests leave the status at 0. Any other means that later modules were not tested.
            return new Transcript(results, died ? suspects() : List.of(), reach, false, null);
        }

        /** The wanted methods of each class that was running; or the class, if its source does not show them. */
        private List<String> suspects() throws IOException {
            List<TestPattern> only = TestPattern.all(batch.only());
            List<Unit> sources = preview(Unit.open(batch.name()));
            List<String> suspects = new ArrayList<>();
            for (String type :
                    inFlight.stream().map(MavenRunner::outerClass).distinct().toList()) {
                List<String> methods = sources.stream()
                        .filter(unit ->
                                unit.name().equals(type) && inFlight.stream().noneMatch(n -> n.startsWith(type + "$")))
                        .flatMap(unit -> unit.tests().stream())
                        .filter(test -> only.isEmpty() || TestPattern.anyMatches(only, test))
                        .toList();
                suspects.addAll(methods.isEmpty() ? List.of(type) : methods);
            }
            return suspects;
        }
    }
}
