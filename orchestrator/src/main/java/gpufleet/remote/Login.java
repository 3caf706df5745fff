package gpufleet.remote;

import gpufleet.agent.protocol.Status;
import gpufleet.model.Address;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;

/** Chooses the SSH client for a server, and logs in. JSch is quicker for many servers; OpenSSH knows every way in. */
final class Login {
    /** A default sshd starts to drop connections when ten have not yet logged in. */
    private static final int HANDSHAKES_AT_ONCE = 8;

    private static final Map<String, Semaphore> HANDSHAKES = new ConcurrentHashMap<>();

    private Login() {}

    static Connection open(Address.Client client, SshSettings settings) throws IOException {
        // Servers behind a jump host share its sshd, whose name ends the command.
        String door = settings.proxyCommand()
                .map(command -> command.replaceFirst(".* ", ""))
                .orElse(settings.keyName());
        Semaphore handshakes = HANDSHAKES.computeIfAbsent(door, key -> new Semaphore(HANDSHAKES_AT_ONCE));
        handshakes.acquireUninterruptibly();
        try {
            return switch (client) {
                case BUILTIN -> SshConnection.open(settings);
                case SYSTEM -> SystemSshConnection.open(settings);
                case AUTO -> settings.isBeyondJsch() ? SystemSshConnection.open(settings) : either(settings);
            };
        } finally {
            handshakes.release();
        }
    }

    /** If both fail, ours tells more: which keys were offered, and which were locked. */
    private static Connection either(SshSettings settings) throws IOException {
        try {
            return SshConnection.open(settings);
        } catch (ServerProblem ours) {
            if (ours.status() == Status.UNREACHABLE) {
                throw ours;
            }
            try {
                return SystemSshConnection.open(settings);
            } catch (ServerProblem theirs) {
                ours.addSuppressed(theirs);
                throw ours;
            }
        }
    }
}
