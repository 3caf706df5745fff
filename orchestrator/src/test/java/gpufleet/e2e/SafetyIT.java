package gpufleet.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.BasicAuthenticator;
import com.sun.net.httpserver.HttpServer;
import gpufleet.support.ChildProcess;
import gpufleet.support.Fleet;
import gpufleet.support.Sandbox;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Secrets, and what a server can do to the controller. */
class SafetyIT {
    @RegisterExtension
    final Sandbox box = new Sandbox();

    @Test
    void secretsReachTheTestsAndNoFileOrReport() throws Exception {
        Fleet fleet = Fleet.unprivileged(box).with("a");
        Sandbox.write(fleet.home("a").resolve("token"), "s3cret-from-a-file");
        box.env.put("PASSED", "s3cret 'passed' \"on\"");
        String all = "\"$PASSED\" \"$TYPED\" \"$READ\" \"$IN_RECIPE\" \"$https_proxy\"";
        box.checks(
                "env.IN_RECIPE = s3cret-in-recipe\nartifacts = out.txt",
                "leak",
                "printf '%s\\n' " + all + " | tee $MARKS/seen out.txt; printf s3cret-; sleep 0.2; echo typed; false");
        fleet.conf(
                "a",
                "SECRETS=PASSED TYPED READ IN_RECIPE",
                "SETUP=set -x; export TYPED='s3cret-typed' READ=$(cat ~/token) https_proxy=http://me:s3cret-proxy@127.0.0.1:1");

        ChildProcess run = box.gpufleet("run", "-v", "--json", "out.json", "--junit", "out.xml")
                .exits(1);
        assertThat(box.lines("seen"))
                .containsExactly(
                        "s3cret 'passed' \"on\"",
                        "s3cret-typed",
                        "s3cret-from-a-file",
                        "s3cret-in-recipe",
                        "http://me:s3cret-proxy@127.0.0.1:1");
        assertThat(run.out() + run.err()).contains("***").doesNotContain("s3cret");
        assertThat(box.grep("s3cret", box.confDir).lines())
                .containsExactlyInAnyOrder(box.confDir + "/remoteTesting.conf", box.confDir + "/recipe.conf");
        assertThat(box.grep("s3cret", fleet.home("a").resolve(".gpufleet"))).isEmpty();
    }

    @Test
    void aForksPasswordIsUsedAtBothEndsAndKeptAtNeither() throws Exception {
        box.checks("", "look", "git remote -v; env; false");
        box.fork.git("update-server-info");
        HttpServer web = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        web.createContext("/", exchange -> {
                    Path file =
                            box.root.resolve(exchange.getRequestURI().getPath().substring(1));
                    byte[] body = Files.isRegularFile(file) ? Files.readAllBytes(file) : new byte[0];
                    exchange.sendResponseHeaders(Files.isRegularFile(file) ? 200 : 404, 0);
                    exchange.getResponseBody().write(body);
                    exchange.close();
                })
                .setAuthenticator(new BasicAuthenticator("git") {
                    @Override
                    public boolean checkCredentials(String user, String password) {
                        return user.equals("me") && password.equals("s3cret@+x");
                    }
                });
        web.start();
        try {
            box.fork.git("config", "--global", "credential.helper", "store");
            Fleet fleet = Fleet.unprivileged(box).with("a");
            fleet.conf(
                    "a",
                    "FORK=http://me:s3cret%40+x@127.0.0.1:" + web.getAddress().getPort() + "/fork/.git");

            ChildProcess run = box.gpufleet("run", "-v").exits(1);
            assertThat(run.out()).contains("FAILED a cpu/checks look").doesNotContain("sending the commit");
            assertThat(run.out() + run.err()).doesNotContain("s3cret");
            assertThat(box.grep("s3cret", fleet.home("a"))).isEmpty();
            assertThat(box.grep("s3cret", box.confDir.resolve(".gpufleet"))).isEmpty();
        } finally {
            web.stop(0);
        }
    }

    @Test
    void aForgedJournalWritesNothingOutsideTheRunsFolder() throws Exception {
        String kept = "{\"Kept\":{\"backend\":\"..\",\"suite\":\"../../..\",\"path\":\"%s\",\"number\":77}}";
        box.checks(
                "",
                "forge",
                "cd ~/.gpufleet/jobs/*; echo planted > logs/77.log; printf '" + kept
                        + "\\n' ../../../../../../escaped >> journal.jsonl; "
                        + "printf '%s\\n' '{\"Notice\":{\"text\":\"\\u001b]0;title\\u0007\\u009b2J\"}}' >> journal.jsonl");
        Fleet.unprivileged(box).with("a");

        assertThat(box.gpufleet("run").exits(0).out()).doesNotContain("\033", "\u009b");
        assertThat(box.grep("planted", box.confDir).lines())
                .singleElement()
                .asString()
                .startsWith(box.latestRun() + "/servers/a/artifacts/");
    }

    @Test
    void branchesAndNamesStayTextAndOurFilesArePrivate() throws Exception {
        String payload = "$(cd${IFS}$MARKS;touch${IFS}pwned)";
        box.bash("echo " + payload + " && rm $MARKS/pwned").exits(0);
        String quotes = "`id`'\"&<x>";
        box.checks("", payload, "false", quotes, "false");
        Fleet.unprivileged(box).with("a").conf("a", "FORK=" + box.fork.serve());
        for (String name : List.of(payload, quotes)) {
            box.fork.git("branch", name);
            assertThat(box.report(1, "run", "--ref", name, name).outcomes()).containsExactly(name + " failed");
        }
        assertThat(box.mark("pwned")).doesNotExist();
        assertThat(box.bash(
                                "find ../a/.gpufleet .gpufleet -maxdepth 1 -path '../*' -perm /077 -print -o -name .gpufleet -perm /077 -print")
                        .exits(0)
                        .out())
                .isEmpty();
    }
}
