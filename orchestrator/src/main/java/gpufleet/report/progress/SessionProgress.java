package gpufleet.report.progress;

import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.JournalEvent.Phase;
import gpufleet.follow.ProgressListener;
import gpufleet.state.JobState;
import gpufleet.state.SlurmSubmission;
import gpufleet.util.Text;
import java.io.PrintWriter;
import java.util.Set;

/** Says only what a command has to wait for, so that its own output stands out. */
public final class SessionProgress implements ProgressListener {
    private final PlainProgress plain;
    private volatile boolean begun;

    public SessionProgress(PrintWriter out) {
        this.plain = new PlainProgress(out);
    }

    @Override
    public void onEvent(JobState server, JournalEvent event) {
        begun = begun || event instanceof JournalEvent.Ready;
        if (event instanceof JournalEvent.Entered entered
                && Set.of(Phase.WAIT, Phase.BUILD, Phase.GPU_WAIT).contains(entered.phase())) {
            plain.message(server.name() + ": " + Text.activity(entered));
        }
    }

    @Override
    public void onClusterPolled(SlurmSubmission submission, String problem) {
        if (!begun) {
            plain.onClusterPolled(submission, problem);
        }
    }

    @Override
    public void message(String text) {
        plain.message(text);
    }
}
