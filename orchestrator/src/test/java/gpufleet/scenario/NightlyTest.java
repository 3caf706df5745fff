package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.Sandbox;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The unattended run: cron, overlap, pruning and notices. */
class NightlyTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @Test
    void aNightThatCannotStartIsToldOfAndABrokenNotifierChangesNoVerdict() throws Exception {
        box.checks("", "ok", "true");
        box.conf("NOTIFY=cat > " + box.mark("notice"), "JOBS=many");
        box.gpufleet("nightly").exits(2);
        assertThat(box.mark("notice")).content().contains("INCOMPLETE", "JOBS must be");

        box.conf("NOTIFY=echo no route >&2; false");
        assertThat(box.gpufleet("nightly", "--notify", "always").exits(0).err())
                .contains("NOTIFY failed: exit status 1 no route");
    }

    @Test
    void theBudgetEndsTheSearchAndLeavesNothingRunning() throws Exception {
        box.checks("", "t", "[ -e $MARKS/once ] && { echo $$ > $MARKS/held; sleep 200; }; touch $MARKS/once; false");
        assertThat(box.gpufleet("nightly", "--budget", "6s").exits(1).out()).contains("t [unclear]");
        assertThat(Sandbox.running(box.pidIn("held"))).isFalse();
        assertThat(box.latestRun().resolve("triage.json")).content().contains("the time budget ran out");
    }
}
