package gpufleet.remote;

import gpufleet.model.Address;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.OptionalInt;

/** A way to start bash on a server. All else is built on that, so a server needs no SFTP and opens no port. */
public interface Connection extends AutoCloseable {
    /**
     * What bash is started with: it reads a script that ends in NUL, and leaves the rest of its input to that script.
     * No text of ours or the user's passes through the login shell, which may be tcsh or fish.
     */
    String BOOTSTRAP = "IFS= read -r -d \"\" script && eval \"$script\"";

    String COMMAND = "bash --norc -c '" + BOOTSTRAP + "'";

    static Connection open(Address address) throws IOException {
        return address.local()
                ? new LocalConnection()
                : Login.open(address.link().client(), new SshSettings(address, false));
    }

    /** As under cron: without the agent or the control connection of the user's session. */
    static Connection openUnattended(Address address) throws IOException {
        return address.local()
                ? new LocalConnection()
                : Login.open(address.link().client(), new SshSettings(address, true));
    }

    /** The sinks must not block. */
    Channel start(OutputStream out, OutputStream err) throws IOException;

    default boolean isOpen() {
        return true;
    }

    @Override
    void close();

    /** One running bash. */
    interface Channel extends AutoCloseable {
        OutputStream input();

        /** Its exit status once all its output has arrived; -1 if the link broke; empty if it still runs. */
        OptionalInt await(Duration patience) throws InterruptedException;

        @Override
        void close();
    }
}
