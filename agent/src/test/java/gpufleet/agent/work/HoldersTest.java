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
            Holders holders = new Holders(folder, holder(name, name, name));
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
        assertThat(new Holders(folder, holder("x", "x", "gpu2")).rivals()).containsExactly(job);
        assertThat(new Holders(folder, holder("x", job, "gpu2")).rivals()).isEmpty();

        Holders sameHost = new Holders(folder, holder("x", "x", "gpu1"));
        assertThat(sameHost.enter()).isTrue();
        assertThat(sameHost.dead()).extracting(Holders.Holder::scratch).containsExactly("/tmp/gpufleet-5f3a");
    }

    @Test
    void aJobThatWasTakenForDeadFindsOut() throws IOException {
        Holders holders = new Holders(folder, holder("x", "x", "h"));
        holders.enter();
        assertThat(holders.pulse()).isTrue();
        Files.delete(folder.resolve("x.json"));
        assertThat(holders.pulse()).isFalse();
        assertThat(holders.leave()).isFalse();
    }

    private static Holders.Holder holder(String job, String group, String host) {
        return new Holders.Holder(1, job, group, host, 0, "", 0);
    }
}
