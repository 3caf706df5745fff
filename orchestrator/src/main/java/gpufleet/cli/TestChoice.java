package gpufleet.cli;

import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The options that choose tests, for running or listing. */
final class TestChoice {
    @Parameters(paramLabel = "TEST", description = "A test's name, a glob with * and ?, a CLASS or CLASS#method.")
    List<String> tests = new ArrayList<>();

    @Option(names = "--suite", split = ",", paramLabel = "NAME", description = "Only these suites.")
    List<String> suites = new ArrayList<>();

    @Option(names = "--no-build", description = "Take each checkout as it stands, and report its commit.")
    boolean noBuild;
}
