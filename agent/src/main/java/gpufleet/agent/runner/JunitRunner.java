package gpufleet.agent.runner;

import gpufleet.agent.protocol.Bash;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/** JUnit 4 and Jupiter from a class path, one JVM a class, through our own listener on that class path. */
final class JunitRunner extends ListeningRunner {
    private static final String LISTENER = "gpufleet.agent.junit.JunitMain";

    private final SuiteKeys keys;

    JunitRunner(SuiteKeys keys) {
        this.keys = keys;
    }

    @Override
    public boolean regroups() {
        return keys.blindToUnit();
    }

    @Override
    public Optional<String> listCommand(Path scratch) throws IOException {
        return Optional.of(keys.wrappedToList(command(scratch, "list", classes())));
    }

    @Override
    public Invocation invocation(Batch batch, Path scratch) throws IOException {
        String wanted = EventFile.writeWanted(scratch, batch.tests()).toString();
        return EventFile.invocation(keys.wrapped(command(scratch, "run", wanted)), scratch);
    }

    /** The class path goes in double quotes, so that its variables expand and its wildcards reach Java. */
    private String command(Path scratch, String verb, String argument) throws IOException {
        String java = keys.get("java")
                .orElse("\"$(command -v java || echo " + Bash.quote(System.getProperty("java.home") + "/bin/java")
                        + ")\"");
        String path = Bash.quote(classes() + ":") + "\""
                + keys.get("classpath").orElseThrow().strip() + "\"" + Bash.quote(":" + ownJar());
        return java + " -ea -cp " + path + " "
                + Bash.join(List.of(LISTENER, EventFile.in(scratch).toString(), verb, argument));
    }

    private String classes() {
        return keys.dir().resolve(keys.get("classes").orElseThrow()).toString();
    }

    private static Path ownJar() throws IOException {
        try {
            return Path.of(JunitRunner.class
                    .getProtectionDomain()
                    .getCodeSource()
                    .getLocation()
                    .toURI());
        } catch (URISyntaxException e) {
            throw new IOException(e);
        }
    }
}
