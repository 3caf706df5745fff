package gpufleet.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.util.Bash;
import gpufleet.support.Fleet;
import gpufleet.support.Sandbox;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.sshd.common.keyprovider.FileKeyPairProvider;
import org.apache.sshd.server.SshServer;
import org.apache.sshd.server.config.keys.AuthorizedKeysAuthenticator;
import org.apache.sshd.server.shell.ProcessShellFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The main path over SSH, for machines without sshd: Apache MINA's server stands in for it. */
class EmbeddedSshIT {
    @RegisterExtension
    final Sandbox box = new Sandbox();

    @Test
    void buildsAndTestsOverSsh() throws Exception {
        box.checks("", "good", "true", "bad", "echo it broke; exit 1");
        Fleet fleet = new Fleet(box);
        Path hostKey = fleet.newKey("host");
        String login = "export HOME=" + Files.createDirectory(fleet.home("a")) + " PATH="
                + Bash.quote(box.env.get("PATH")) + "; ";
        try (SshServer server = SshServer.setUpDefaultServer()) {
            server.setHost("127.0.0.1");
            server.setKeyPairProvider(new FileKeyPairProvider(hostKey));
            server.setPublickeyAuthenticator(new AuthorizedKeysAuthenticator(Path.of(fleet.key + ".pub")));
            server.setCommandFactory((channel, command) ->
                    new ProcessShellFactory(login + command, "sh", "-c", login + command).createShell(channel));
            server.start();
            fleet.trust(server.getPort(), hostKey);
            fleet.alias("a", server.getPort());
            fleet.conf("a");

            assertThat(box.report(1, "run").outcomes()).containsExactly("bad failed", "good passed");
        }
        assertThat(fleet.home("a").resolve("work/checks")).isDirectory();
        assertThat(box.gpufleet("logs").exits(0).out()).contains("it broke");
    }
}
