package gpufleet.connection;

import gpufleet.agent.protocol.Secrets;
import java.io.IOException;
import java.io.OutputStream;

/** This machine as a server. */
public final class LocalConnection implements Connection {
    @Override
    public Channel start(OutputStream out, OutputStream err) throws IOException {
        ProcessBuilder builder = new ProcessBuilder("bash", "--norc", "-c", BOOTSTRAP);
        builder.environment().put("GPUFLEET_CONTROLLER_JAVA", System.getProperty("java.home") + "/bin/java");
        return new ProcessChannel(builder, out, err);
    }

    @Override
    public int runOnTerminal(String command) throws IOException {
        return new ProcessBuilder("bash", "--norc", "-c", "unset " + Secrets.FORGE_TOKEN + "; exec " + command)
                .inheritIO()
                .start()
                .onExit()
                .join()
                .exitValue();
    }

    @Override
    public void close() {}
}
