package gpufleet.util;

import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import org.slf4j.LoggerFactory;

/** Gives a JVM that {@code java -jar} started those of the launcher's options that can be set from inside. */
public final class JvmTuning {
    /**
     * The optimizing compiler would take a quarter of a run's CPU time. The ciphers and hashes keep it, for large
     * transfers.
     */
    private static final String DIRECTIVES = """
            [{match: ["com/sun/crypto/provider/*.*", "sun/security/provider/*.*"], c2: {Exclude: false}},
             {match: "*.*", c2: {Exclude: true}}]
            """;

    private JvmTuning() {}

    /** Call this before any lambda or reflective call, at the first of which the JDK reads the property. */
    public static void apply() {
        if (System.getProperty("gpufleet.launcher") != null) {
            return;
        }
        System.setProperty("sun.reflect.inflationThreshold", "1000");
        try {
            Path file = Files.createTempFile("gpufleet", ".json");
            try {
                runDiagnosticCommand("Compiler.directives_add \"" + Files.writeString(file, DIRECTIVES) + "\"");
            } finally {
                Files.delete(file);
            }
        } catch (IOException | ReflectiveOperationException | RuntimeException | LinkageError e) {
            LoggerFactory.getLogger(JvmTuning.class).debug("this JVM keeps its optimizing compiler", e);
        }
    }

    /**
     * The public way starts an MBean server, which would cost much of what is saved. The jar's manifest opens this
     * package instead.
     */
    private static void runDiagnosticCommand(String command) throws ReflectiveOperationException {
        // These load the native libraries.
        Class.forName("java.lang.management.ManagementFactory");
        Class.forName("com.sun.management.internal.PlatformMBeanProviderImpl");
        Class<?> type = Class.forName("com.sun.management.internal.DiagnosticCommandImpl");
        Method instance = type.getDeclaredMethod("getDiagnosticCommandMBean");
        Method execute = type.getDeclaredMethod("executeDiagnosticCommand", String.class);
        instance.setAccessible(true);
        execute.setAccessible(true);
        execute.invoke(instance.invoke(null), command);
    }
}
