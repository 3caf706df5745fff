package gpufleet.cli.options;

import gpufleet.app.ReportFiles;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that write a run's result to files. */
public final class ReportOptions {
    @Option(names = "--json", paramLabel = "FILE", description = "Write the result as JSON.")
    private @Nullable Path json;

    @Option(names = "--junit", paramLabel = "FILE", description = "Write the result as JUnit XML.")
    private @Nullable Path junit;

    @Option(names = "--html", paramLabel = "FILE", description = "Write the report as one page that opens offline.")
    private @Nullable Path html;

    @Option(names = "--markdown", paramLabel = "FILE", description = "Write a summary for a pull request.")
    private @Nullable Path markdown;

    public ReportFiles files() {
        return new ReportFiles(json, junit, html, markdown);
    }
}
