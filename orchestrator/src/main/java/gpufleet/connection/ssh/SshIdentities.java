package gpufleet.connection.ssh;

import com.jcraft.jsch.AgentIdentityRepository;
import com.jcraft.jsch.AgentProxyException;
import com.jcraft.jsch.Identity;
import com.jcraft.jsch.IdentityRepository;
import com.jcraft.jsch.JSch;
import com.jcraft.jsch.JSchException;
import com.jcraft.jsch.SSHAgentConnector;
import gpufleet.agent.protocol.JobStatus;
import gpufleet.connection.ServerException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.Vector;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The keys to offer a server: the configured ones first, so that a full agent cannot use up the attempts, and then the
 * agent's others. It is read-only, so nothing is ever added to the user's agent, and it never asks for a passphrase.
 */
final class SshIdentities implements IdentityRepository {
    private static final Logger LOG = LoggerFactory.getLogger(SshIdentities.class);

    private final SshSettings settings;
    private final List<Identity> offered = new ArrayList<>();
    private final List<Path> locked = new ArrayList<>();

    SshIdentities(SshSettings settings) {
        this.settings = settings;
        List<Identity> inAgent = new ArrayList<>(
                settings.agentSocket().map(SshIdentities::fromAgent).orElse(List.of()));
        for (Path file : settings.files("identityfile")) {
            List<Identity> own = fromFile(file);
            Optional<Identity> held =
                    inAgent.stream().filter(key -> isKeyOf(file, own, key)).findFirst();
            if (held.isPresent()) {
                offered.add(held.get());
                inAgent.remove(held.get());
            } else if (own.stream().anyMatch(Identity::isEncrypted)) {
                locked.add(file);
            } else {
                offered.addAll(own);
            }
        }
        if (!settings.identitiesOnly()) {
            offered.addAll(inAgent);
        }
    }

    ServerException refusal() {
        String tried = offered.isEmpty()
                ? "there is no key to offer"
                : "it took none of these keys: "
                        + offered.stream().map(Identity::getName).collect(Collectors.joining(", "));
        String fix =
                locked.isEmpty() ? settings.loginFix() : locked.get(0) + " has a passphrase, so load it with ssh-add";
        return new ServerException(
                JobStatus.LOGIN_REFUSED, "cannot log in as " + settings.user() + ": " + tried + "; " + fix);
    }

    private static List<Identity> fromAgent(Path socket) {
        try {
            return new AgentIdentityRepository(new SSHAgentConnector(socket)).getIdentities();
        } catch (AgentProxyException e) {
            LOG.debug("the agent at {} does not answer", socket, e);
            return List.of();
        }
    }

    private static List<Identity> fromFile(Path file) {
        JSch loader = new JSch();
        try {
            loader.addIdentity(file.toString());
        } catch (JSchException e) {
            LOG.debug("{} is no private key that JSch reads", file, e);
        }
        return loader.getIdentityRepository().getIdentities();
    }

    /** The configuration may name just the public half of a key that the agent holds. */
    private static boolean isKeyOf(Path file, List<Identity> own, Identity held) {
        if (own.stream().anyMatch(key -> Arrays.equals(key.getPublicKeyBlob(), held.getPublicKeyBlob()))) {
            return true;
        }
        try {
            Path publicHalf = file.toString().endsWith(".pub") ? file : Path.of(file + ".pub");
            return Files.readString(publicHalf).contains(Base64.getEncoder().encodeToString(held.getPublicKeyBlob()));
        } catch (IOException none) {
            return false;
        }
    }

    @Override
    @SuppressWarnings("JdkObsolete") // JSch's interface asks for it.
    public Vector<Identity> getIdentities() {
        return new Vector<>(offered);
    }

    @Override
    public String getName() {
        return "gpufleet";
    }

    @Override
    public int getStatus() {
        return RUNNING;
    }

    @Override
    public boolean add(byte[] identity) {
        return false;
    }

    @Override
    public boolean remove(byte[] blob) {
        return false;
    }

    @Override
    public void removeAll() {}
}
