package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.ChildProcess;
import gpufleet.support.JsonResult;
import gpufleet.support.Sandbox;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Runs that outlive their controller, their link or their agent. */
class AttachTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @BeforeEach
    void project() throws Exception {
        String note = "echo $GPUFLEET_SERVER $GPUFLEET_TEST >> $MARKS/ran; ";
        box.checks(
                "jobs = 1",
                "a",
                note + "true",
                "b",
                note + "echo $TMPDIR >> $MARKS/tmp; echo $$ >> $MARKS/held; " + Sandbox.waitFor("go"),
                "c",
                note + "echo why; false");
    }

    @Test
    void aCutLocalJournalIsReadAgain() throws Exception {
        Files.createFile(box.mark("go"));
        JsonResult whole = box.report(1, "run");
        Path journal = box.latestRun().resolve("servers/local/journal.jsonl");
        String text = Files.readString(journal);

        for (int cut : List.of(0, text.length() / 2, text.length() - 1)) {
            Files.writeString(journal, text.substring(0, cut));
            assertThat(box.report(1, "attach")).isEqualTo(whole);
        }
        assertThat(box.lines("ran")).hasSize(3);
    }

    @Test
    void detachStatusAndAttach() throws Exception {
        assertThat(box.gpufleet("status").exits(2).err()).contains("no run is recorded");
        ChildProcess detached = box.gpufleet("run", "--detach").exits(0);
        String run = box.latestRun().getFileName().toString();
        assertThat(detached.out()).containsPattern("attach .*" + run);
        box.pidIn("held");

        assertThat(box.gpufleet("status").exits(3).out()).contains("testing cpu/checks", "1/3", "1 passed", "RUNNING");

        ChildProcess first = box.gpufleet("attach", run);
        ChildProcess second = box.gpufleet("attach");
        Files.createFile(box.mark("go"));
        first.exits(1);
        second.exits(1);
        assertThat(box.gpufleet("status", run).exits(1).out()).contains("3/3", "RED: 2 passed, 1 failed");
        assertThat(box.gpufleet("cancel").exits(0).out()).contains("already ended", "RED");
    }
}
