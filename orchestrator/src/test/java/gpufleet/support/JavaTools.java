package gpufleet.support;

import java.util.stream.Collectors;
import java.util.stream.Stream;

/** JUnit and Maven for the projects that tests make, from what built this project and with no download. */
public final class JavaTools {
    public static final String JUPITER = "junit-(jupiter|platform)|opentest4j|apiguardian";

    private JavaTools() {}

    /** A class path of the tests' own jars whose names begin like this. */
    public static String jars(String regex) {
        return Stream.of(System.getProperty("java.class.path").split(":"))
                .filter(jar -> jar.matches(".*/(" + regex + ")[^/]*\\.jar"))
                .collect(Collectors.joining(":"));
    }

    public static void offlineMaven(Sandbox box) throws Exception {
        Programs.require("mvn");
        box.fork
                .write(".mvn/maven.config", "-o\n-Dmaven.repo.local=" + System.getProperty("localRepository") + "\n")
                .write(".mvn/jvm.config", "-XX:TieredStopAtLevel=1\n");
    }
}
