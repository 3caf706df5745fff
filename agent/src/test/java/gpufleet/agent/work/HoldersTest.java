package gpufleet.agent.work;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HoldersTest {
    @TempDir
    Path folder;

    @Test
    void ofJobsOnSeveralHostsOnlyOneEverHolds() throws Exception {
        AtomicInteger inside = new AtomicInteger();
        List<Integer> crowds = new CopyOnWriteArrayList<>();
        List<Callable<Object>> jobs = new ArrayList<>();
        for (String name : List.of("a", "b", "c", "d")) {
            Holders holders = holders(name, name);
            jobs.add(() -> {
                for (int tries = 0; tries < 500; tries++) {
                    if (holders.rivals().isEmpty() && holders.enter()) {
                        crowds.add(inside.incrementAndGet());
                        Thread.yield();
                        inside.decrementAndGet();
                        holders.leave();
                    }
                    LockSupport.parkNanos(50_000);
                }
                return name;
            });
        }
        ExecutorService threads = Executors.newCachedThreadPool();
        for (Future<Object> job : threads.invokeAll(jobs)) {
            job.get();
        }
        threads.shutdown();
        assertThat(crowds).isNotEmpty().containsOnly(1);
    }

    @Test
    void aHolderOfFormat1IsWaitedForFromAnotherHostAndFoundDeadOnItsOwn() throws IOException {
        String job = "20260301-021500-k3xa-gpu1";
        Files.copy(Path.of("src/test/resources/format-1/holder.json"), folder.resolve(job + ".json"));
        assertThat(holders("x", "gpu2").rivals()).containsExactly(job);

        Holders sameHost = holders("x", "gpu1");
        assertThat(sameHost.enter()).isTrue();
        assertThat(sameHost.dead()).extracting(Holders.Holder::scratch).containsExactly("/tmp/gpufleet-5f3a");
    }

    @Test
    void aJobThatWasTakenForDeadFindsOut() throws IOException {
        Holders holders = holders("x", "h");
        holders.enter();
        assertThat(holders.pulse()).isTrue();
        Files.delete(folder.resolve("x.json"));
        assertThat(holders.pulse()).isFalse();
        assertThat(holders.leave()).isFalse();
    }

    @Test
    void aClustersHoldLastsWhileSlurmHasItsJobs() throws IOException {
        Holders lead = new Holders(folder, new Holders.Holder(1, "lead", "login1", 1, "", 0, "queued"), name -> false);
        lead.enter();
        lead.bequeath();
        assertThat(holders("x", "login2").rivals()).containsExactly("lead");
        assertThat(new Holders(folder, new Holders.Holder(1, "y", "login2", 1, "", 0, null), name -> false).enter())
                .isTrue();
    }

    private Holders holders(String job, String host) throws IOException {
        return new Holders(folder, new Holders.Holder(1, job, host, 1, "", 0, null), "queued"::equals);
    }
}
