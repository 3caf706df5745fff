package gpufleet.support;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** An archive of the classes that a run loads, as the launcher keeps one.  The tests start the jar hundreds of times. */
public final class CdsArchive {
    private static final Path ARCHIVE = Path.of("target/controller.jsa").toAbsolutePath();

    private CdsArchive() {}

    /** The JVM's options, after making the archive in a sandbox of its own if this is the first call. */
    public static List<String> options() {
        return Made.OPTIONS;
    }

    private static final class Made {
        static final List<String> OPTIONS = make();

        private Made() {}
    }

    private static List<String> make() {
        Sandbox box = new Sandbox();
        try {
            box.beforeEach(null);
            box.checks("", "ok", "true");
            Files.deleteIfExists(ARCHIVE);
            box.start(List.of(
                            Sandbox.JAVA.toString(),
                            "-XX:+UseSerialGC",
                            "-XX:ArchiveClassesAtExit=" + ARCHIVE,
                            "-jar",
                            Sandbox.JAR.toString(),
                            "run"))
                    .exit();
            box.afterEach(null);
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
        return List.of(
                "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xlog:disable", "-XX:SharedArchiveFile=" + ARCHIVE);
    }
}
