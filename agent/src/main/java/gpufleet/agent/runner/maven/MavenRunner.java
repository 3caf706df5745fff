package gpufleet.agent.runner.maven;

import gpufleet.agent.protocol.TestPattern;
import gpufleet.agent.protocol.TestUnit;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.ParsedOutput;
import gpufleet.agent.runner.ParsedOutput.Completion;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.runner.TestMetadata;
import gpufleet.agent.runner.TestResult;
import gpufleet.agent.runner.support.ChangedFiles;
import gpufleet.agent.runner.support.JunitXml;
import gpufleet.agent.runner.support.RunnerOptions;
import gpufleet.agent.runner.support.TestMethodScanner;
import gpufleet.agent.util.ExitStatus;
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
 * Surefire, as one dynamic unit: only the POM knows which tests it takes, and two Mavens in one tree get in each other's way.
 * The sources give the names that {@code list} shows, and the methods of a class whose fork died.
 */
public record MavenRunner(RunnerOptions options) implements Runner {
    private static final String REPORTS = "**/{surefire,failsafe}-reports/TEST-*.xml";
    private static final String ANNOTATIONS = "Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate";
    private static final Pattern SOURCE =
            Pattern.compile(".*/src/test/java/(.*/)?(Test\\w*|\\w*(Tests?|TestCase))\\.java");
    private static final Pattern RUNNING = Pattern.compile("(?:\\[INFO\\] )?Running ([\\w.$]+)");
    private static final Pattern ENDED = Pattern.compile("Tests run: .* -+ in ([\\w.$]+)");
    private static final Pattern CRASHED = Pattern.compile("\\[ERROR\\] ([\\w.$]+)");

    @Override
    public Optional<String> listCommand(Path tempDir) {
        return Optional.empty();
    }

    @Override
    public List<TestUnit> units(Listing listing) {
        return List.of(TestUnit.dynamic(options.suite().name()));
    }

    @Override
    public TestMetadata metadata(String name) {
        return TestMetadata.SHARED_REPORTS;
    }

    /** Surefire would read anything else as a list, an exclusion or a regular expression. */
    @Override
    public boolean mayContain(TestUnit open, TestPattern pattern) {
        return pattern.text().matches("[\\w.$*?]+(#.*)?");
    }

    @Override
    public List<TestUnit> preview(TestUnit open) throws IOException {
        List<TestUnit> units = new ArrayList<>();
        try (Stream<Path> files = Files.walk(options.dir())) {
            for (Path file : files.filter(f -> SOURCE.matcher(f.toString()).matches())
                    .sorted()
                    .toList()) {
                units.add(TestMethodScanner.unit(file, ANNOTATIONS));
            }
        }
        return units.stream().filter(unit -> !unit.tests().isEmpty()).toList();
    }

    @Override
    public Invocation invocation(Batch batch, Path tempDir) throws IOException {
        // Without the last, a failure in one module would keep the next from running.
        List<String> arguments = new ArrayList<>(List.of("-B", "-Dmaven.test.failure.ignore=true"));
        List<String> done =
                batch.except().stream().map(MavenRunner::outerClass).distinct().toList();
        if (!batch.only().isEmpty()) {
            Stream<String> chosen = batch.only().stream()
                    .map(name -> name.replaceFirst("[(\\[].*", ""))
                    .distinct();
            arguments.add("-Dtest="
                    + String.join(
                            ",",
                            Stream.concat(chosen, done.stream().map(type -> "!" + type))
                                    .toList()));
            arguments.addAll(List.of("-Dsurefire.failIfNoSpecifiedTests=false", "-DfailIfNoTests=false"));
        } else if (!done.isEmpty()) {
            // Unlike -Dtest, this adds to the POM's own includes and excludes.
            Stream<String> files = done.stream().map(type -> type.replace('.', '/') + ".java");
            Path list = Files.write(
                    tempDir.resolve("gpufleet-excludes"),
                    Stream.concat(files, Stream.of("**/*$*")).toList());
            arguments.add("-Dsurefire.excludesFile=" + list);
        }
        return new MavenInvocation(
                options.wrapped(options.command(arguments)), batch, new ChangedFiles(options.dir(), REPORTS));
    }

    private static String outerClass(String test) {
        return test.replaceFirst("(?s)[#$].*", "");
    }

    private final class MavenInvocation implements Invocation {
        private final String command;
        private final Batch batch;
        private final ChangedFiles reports;
        private final Set<String> inFlight = new LinkedHashSet<>();
        private int classes;
        private boolean forkDied;
        private boolean namesCrashed;

        MavenInvocation(String command, Batch batch, ChangedFiles reports) {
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
        public synchronized ParsedOutput finish(ExitStatus exit) throws IOException {
            List<TestResult> results = JunitXml.read(reports.changed(), batch.name());
            boolean died = forkDied || exit.timedOut() || exit.signalled();
            Completion reach = died
                    ? Completion.ABORTED
                    : classes + results.size() == 0 ? Completion.NOT_STARTED : Completion.FINISHED;
            // Failed tests leave the status at 0. Any other means that later modules were not tested.
            return new ParsedOutput(results, died ? suspects() : List.of(), reach, false, null);
        }

        /** The wanted methods of each class that was running; or the class, if its source does not show them. */
        private List<String> suspects() throws IOException {
            List<TestPattern> only = TestPattern.compileAll(batch.only());
            List<TestUnit> sources = preview(TestUnit.dynamic(batch.name()));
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
