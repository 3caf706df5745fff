package gpufleet.support;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.util.Bash;
import java.nio.file.Files;
import java.nio.file.Path;

/** The stand-ins {@code driver/driver.c} and {@code cards/compute-sanitizer}, which replay recorded reports. */
public final class FakeDriver {
    private static final Path SOURCES = Sandbox.PROJECT.resolve("orchestrator/src/test/resources/cards");

    /** C++ for GoogleTest. A program needs {@code $MARKS/libcuda.so.1} to link. */
    public static final String CPP = """
            #include <gtest/gtest.h>
            extern "C" int launch(const char* tool, const char* recording), cuCtxSynchronize(), cuMemFree_v2();
            #define CHECK(call) ASSERT_EQ(call, 0) << "an illegal memory access was encountered"
            #define SOUND_KERNEL launch(nullptr, nullptr); CHECK(cuCtxSynchronize())
            #define STRAY_WRITE launch("memcheck", "stray-write")
            #define FAILED_ASSERTION launch("memcheck", "assertion")
            """;

    private FakeDriver() {}

    /** Builds {@code $MARKS/NAME}. With {@code -DOLD}, it lacks what drivers before 555 lack. */
    public static void install(Sandbox box, String name, String... options) throws Exception {
        Programs.require("gcc");
        String recordings =
                '"' + Sandbox.RECORDINGS.resolve("compute-sanitizer").toString() + '"';
        assertThat(box.bash("gcc -shared -fPIC -Wl,-soname," + name + " -DRECORDINGS=" + Bash.quote(recordings)
                                + " " + String.join(" ", options) + " -o $MARKS/" + name + " "
                                + Bash.quote(SOURCES.resolveSibling("driver/driver.c")
                                        .toString()))
                        .exit())
                .isZero();
    }

    /** Commits these tests, with a recipe that builds them as {@code ./suite} and has this suite. */
    public static void commitTests(Sandbox box, String tests, String suite) throws Exception {
        Programs.require("GoogleTest", Files.exists(Path.of("/usr/include/gtest/gtest.h")));
        box.fork.write("suite.cpp", CPP + tests).commit();
        box.recipe("""
                backends.cuda.needs = nvidia
                build = [{ name = compile, command = "g++ -o suite suite.cpp $MARKS/libcuda.so.1 -Wl,-rpath,$MARKS -lgtest_main -lgtest -pthread" }]
                suites.s { %s }
                """.formatted(suite));
    }

    /** Each start adds its arguments as a line to {@code $MARKS/sanitizer}. */
    public static void installSanitizer(Sandbox box) throws Exception {
        box.program("compute-sanitizer", Files.readString(SOURCES.resolve("compute-sanitizer")));
    }
}
