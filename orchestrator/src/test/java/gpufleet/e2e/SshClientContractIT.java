package gpufleet.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import gpufleet.agent.protocol.JobStatus;
import gpufleet.agent.util.Tasks;
import gpufleet.config.FleetConfigReader;
import gpufleet.connection.Connection;
import gpufleet.connection.ServerException;
import gpufleet.model.ServerAddress;
import gpufleet.remote.ConnectionFactory;
import gpufleet.remote.JobScripts;
import gpufleet.support.Fleet;
import gpufleet.support.Sandbox;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.nio.file.Files;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Future;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What everything else relies on, of both SSH clients, against a real sshd. */
class SshClientContractIT {
    @RegisterExtension
    final Sandbox box = new Sandbox();

    @ParameterizedTest
    @ValueSource(strings = {"builtin", "system"})
    void oneLoginCarriesBytesFailuresAndConcurrentScripts(String client) throws Exception {
        box.checks("", "ok", "true");
        Fleet fleet = Fleet.unprivileged(box).with("a");
        fleet.conf("a", "CONNECTION=" + client);
        ServerAddress address = FleetConfigReader.read(box.confDir.resolve("remoteTesting.conf"), warning -> {})
                .servers()
                .get(0)
                .address();
        byte[] bytes = new byte[300_000];
        new Random(1).nextBytes(bytes);

        try (Connection connection = ConnectionFactory.connect(address, false)) {
            JobScripts scripts = new JobScripts(connection, "job");
            scripts.upload("$job/bytes", new ByteArrayInputStream(bytes), bytes.length);
            ByteArrayOutputStream back = new ByteArrayOutputStream();
            scripts.run("cat \"$job/bytes\"", back);
            assertThat(back.toByteArray()).isEqualTo(bytes);

            assertThatThrownBy(() -> scripts.query("echo no luck >&2; exit 7"))
                    .isInstanceOfSatisfying(
                            ServerException.class, e -> assertThat(e.status()).isNotEqualTo(JobStatus.UNREACHABLE))
                    .hasMessageContaining("no luck");
            Tasks.forEach(
                    List.of("x", "y"),
                    name -> scripts.query(
                            "touch $MARKS/" + name + "; " + Sandbox.waitFor("x") + " && " + Sandbox.waitFor("y")));
            assertThat(fleet.logins("a")).isOne();

            Future<List<String>> cutOff =
                    Tasks.submit(() -> scripts.query("touch $MARKS/began; " + Sandbox.waitFor("go")));
            Sandbox.until(() -> Files.exists(box.mark("began")));
            fleet.signalSessions("a", "KILL");
            assertThatThrownBy(() -> Tasks.await(cutOff))
                    .isInstanceOfSatisfying(
                            ServerException.class, e -> assertThat(e.status()).isEqualTo(JobStatus.UNREACHABLE));
            Files.createFile(box.mark("go"));
        }
    }
}
