package gpufleet.remote;

import gpufleet.agent.protocol.JobStatus;
import gpufleet.agent.util.Hashes;
import gpufleet.connection.ServerException;
import gpufleet.model.ServerAddress;
import gpufleet.util.LocalProcess;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;
import org.eclipse.jgit.util.FileUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** The Java that is sent to a server that has none: the archive that the user named, or a jlink image of the controller's own. */
public final class JavaRuntime {
    private static final String MODULES = "java.base,java.xml";
    private static final Path OWN = Path.of(System.getProperty("java.home"));

    /** An image of this JVM, so it is the same for every run. */
    private static @Nullable Path packed;

    private final @Nullable Path named;

    public JavaRuntime(ServerAddress address) {
        this.named = address.javaArchive() == null ? null : Path.of(address.javaArchive());
    }

    /** Its name on the servers, which is known without making it. */
    String id() {
        String source = named == null
                ? OWN + " " + Runtime.version() + " " + ownPlatform()
                : named.getFileName() + " " + named.toFile().length() + " "
                        + named.toFile().lastModified();
        return Long.toHexString(Hashes.of(source, 0));
    }

    /** @param platform as {@code uname -sm} prints it */
    public boolean suits(String platform) {
        return named != null || platform.replace("arm64", "aarch64").equals(ownPlatform());
    }

    public void checkSuits(String platform) throws ServerException {
        if (!suits(platform)) {
            throw new ServerException(
                    JobStatus.NO_JAVA,
                    "it has no Java 17 or later, and ours is not for " + platform
                            + "; download a JRE for that as a .tar.gz, and name it with JAVA_ARCHIVE=");
        }
    }

    public Path archive() throws IOException {
        return named != null ? named : own();
    }

    private static String ownPlatform() {
        return System.getProperty("os.name").replace("Mac OS X", "Darwin") + " "
                + System.getProperty("os.arch").replace("amd64", "x86_64");
    }

    private static synchronized Path own() throws IOException {
        if (packed == null || !Files.exists(packed)) {
            Path folder = Files.createTempDirectory("gpufleet-java");
            try {
                Path archive = Files.createTempFile("gpufleet-java", ".tar.gz");
                archive.toFile().deleteOnExit();
                pack(linked(folder.resolve("image")), folder.resolve("list"), archive);
                packed = archive;
            } finally {
                FileUtils.delete(folder.toFile(), FileUtils.RECURSIVE | FileUtils.IGNORE_ERRORS);
            }
        }
        return packed;
    }

    /** A controller that has only a JRE, or a JDK without its modules, has no smaller one than itself. */
    private static Path linked(Path image) {
        StringWriter output = new StringWriter();
        PrintWriter out = new PrintWriter(output);
        int status = ToolProvider.findFirst("jlink")
                .map(jlink -> jlink.run(
                        out,
                        out,
                        "--add-modules",
                        MODULES,
                        "--strip-java-debug-attributes",
                        "--no-header-files",
                        "--no-man-pages",
                        "--output",
                        image.toString()))
                .orElse(-1);
        LoggerFactory.getLogger(JavaRuntime.class).info("jlink: status {} {}", status, output);
        return status == 0 ? image : OWN;
    }

    /** Distributions fill a Java home with links, some of which lead nowhere. */
    private static void pack(Path home, Path list, Path archive) throws IOException {
        try (Stream<Path> files = Files.walk(home)) {
            Files.write(
                    list,
                    files.filter(Files::isRegularFile)
                            .map(file -> home.relativize(file).toString())
                            .filter(name -> name.matches("release|bin/java|(conf|lib)/.*(?<!\\.zip|\\.jsa|\\.sym)"))
                            .toList());
        }
        LocalProcess.Output tar = LocalProcess.run(
                new ProcessBuilder("tar", "-czhf", archive.toString(), "-C", home.toString(), "-T", list.toString()),
                Duration.ofMinutes(5));
        if (tar.status() != 0) {
            throw new ServerException(
                    JobStatus.NO_JAVA,
                    "it has no Java 17 or later, and ours cannot be packed (" + tar.stderr()
                            + "); name a JRE's .tar.gz with JAVA_ARCHIVE=");
        }
    }
}
