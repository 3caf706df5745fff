package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.FakeGpus;
import gpufleet.support.Programs;
import gpufleet.support.Sandbox;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** What is kept of a test that hangs or crashes, with real Python, Java, C and MPI. The kernel's log is a stand-in. */
@Order(1)
class EvidenceTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @Test
    void pythonsHangsAndCrashesAreHeadedByTheProjectsOwnFrame() throws Exception {
        Programs.require(
                "pytest", box.bash("/usr/bin/python3 -c 'import pytest'").exit() == 0);
        box.fork.write("test_it.py", """
                import ctypes, os, time
                def test_hang():
                    print("before the hang")
                    time.sleep(200)
                def test_read():
                    ctypes.string_at(0)
                def test_abort():
                    os.abort()
                """).commit();
        box.recipe("suites.s { runner = pytest, command = \"/usr/bin/python3 -m pytest\", timeout = 10s }");

        assertThat(box.gpufleet("run").exits(1).out())
                .contains("local: SLOW cpu/s test_it.py::test_hang has been running for 5.0s", "| before the hang")
                .containsPattern("time limit.*, at test_it.py:4 in test_hang")
                .contains(
                        "killed by SIGSEGV, at test_it.py:6 in test_read",
                        "killed by SIGABRT, at test_it.py:8 in test_abort")
                .doesNotContain("runpy", "failed like this");
    }

    @Test
    void everyRankAndAJvmGiveTheirStacksWithTheGpusState() throws Exception {
        Programs.require("mpirun");
        Programs.require("eu-stack");
        FakeGpus.install(box, 2);
        box.program("dmesg", "cat $MARKS/kernel");
        Sandbox.write(box.mark("kernel"), "[1.0] NVRM: Xid (PCI:0000:3b:00): 79, an old one\n");
        box.conf("BACKENDS=cuda", "JOBS=2");
        box.fork
                .write("ranks.c", """
                        #include <stdlib.h>
                        #include <sys/prctl.h>
                        #include <unistd.h>
                        void receive(void) { pause(); }
                        void reduce(void) { pause(); }
                        int main(void) { prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); atoi(getenv("OMPI_COMM_WORLD_RANK")) ? reduce() : receive(); }
                        """)
                .write(
                        "Stuck.java",
                        "class Stuck { public static void main(String[] a) throws Exception { Thread.sleep(200_000); } }")
                .commit();
        box.recipe("""
                backends.cuda.needs = nvidia
                build = [{ name = b, command = "gcc -g ranks.c -o ranks && javac Stuck.java" }]
                suites.mpi { runner = command, timeout = 8s
                  command = "echo '[2.0] NVRM: Xid (PCI:0000:3b:00): 13, a new one' >> $MARKS/kernel; hold 900 200 & mpirun --allow-run-as-root --oversubscribe -n 2 ./ranks" }
                suites.jvm { runner = command, command = "java -cp . Stuck", timeout = 8s }
                """);

        assertThat(box.gpufleet("run").exits(1).out())
                .containsPattern("\\(ranks, rank 0\\)\\s+\\|   at ranks.c:4 in receive")
                .containsPattern("\\(ranks, rank 1\\)\\s+\\|   at ranks.c:5 in reduce")
                .contains(", at Stuck.java:1 in Stuck.main", "100% busy, 900 MiB in use", "13, a new one")
                .doesNotContain("an old one");
    }

    @Test
    void itSaysSoWhenItCannotAttach() throws Exception {
        box.program("eu-stack", "echo 'eu-stack: dwfl_thread_getframes tid 1: Operation not permitted'; exit 2");
        box.program("gdb", "echo 'ptrace: Operation not permitted.'");
        box.recipe("suites.s { runner = command, command = \"tail -f /dev/null\", timeout = 1s }");

        assertThat(box.gpufleet("run").exits(1).out())
                .contains("could not attach: the system does not permit tracing it");
    }
}
