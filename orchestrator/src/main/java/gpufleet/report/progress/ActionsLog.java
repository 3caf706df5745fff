package gpufleet.report.progress;

import gpufleet.agent.protocol.JournalEvent.Tested;
import gpufleet.agent.protocol.Outcome;
import gpufleet.util.Text;
import gpufleet.verdict.RunResult;
import gpufleet.verdict.ServerResult;
import java.io.PrintWriter;
import java.io.Writer;
import java.util.UUID;

/**
 * Under GitHub Actions, folds the progress lines and annotates what went wrong; elsewhere it writes nothing. Workflow
 * commands are off in between, so that a test's output cannot give any.
 */
public final class ActionsLog implements AutoCloseable {
    private final PrintWriter out;
    private final String token;

    private ActionsLog(PrintWriter out, String token) {
        this.out = out;
        this.token = token;
        out.println("::group::gpufleet's progress");
        out.println("::stop-commands::" + token);
    }

    public static ActionsLog open(PrintWriter out) {
        return "true".equals(System.getenv("GITHUB_ACTIONS"))
                ? new ActionsLog(out, UUID.randomUUID().toString())
                : new ActionsLog(new PrintWriter(Writer.nullWriter()), "");
    }

    public void endFold() {
        close();
        out.println("::endgroup::");
        out.println("::stop-commands::" + token);
    }

    @Override
    public void close() {
        out.println("::" + token + "::");
    }

    public void annotate(RunResult result) {
        for (ServerResult server : result.servers()) {
            for (Tested test : server.tests()) {
                if (test.outcome().isFailure() || test.outcome() == Outcome.FLAKY) {
                    String title =
                            Text.label(test.outcome()) + " " + server.name() + " " + test.backend() + " " + test.name();
                    annotate(test.outcome().isFailure() ? "error" : "warning", title, test.message());
                }
            }
            server.problems().forEach(problem -> annotate("error", server.name(), problem.message()));
        }
        result.problems().forEach(reason -> annotate("error", "gpufleet", reason));
    }

    private void annotate(String level, String title, String message) {
        out.println("::" + level + " title=" + escape(title).replace(":", "%3A").replace(",", "%2C") + "::"
                + escape(message));
    }

    private static String escape(String text) {
        return Text.sanitize(text).replace("%", "%25").replace("\n", "%0A");
    }
}
