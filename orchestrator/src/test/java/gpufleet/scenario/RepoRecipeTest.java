package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.Sandbox;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A recipe that is read from the commit under test. */
class RepoRecipeTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @BeforeEach
    void configure() throws Exception {
        box.conf("RECIPE=repo:ci/gpufleet.conf");
    }

    @Test
    void eachCommitUsesItsOwnAlsoInABisection() throws Exception {
        box.fork.write("ci/base.conf", "include \"backends\"\n").write("old.sh", "true");
        String first = recipe("old.sh");
        box.fork.git("mv", "old.sh", "new.sh");
        recipe("new.sh");
        String culprit = box.fork.write("new.sh", "false").commit();
        box.fork.commit();

        box.gpufleet("run", "--ref", first).exits(0);
        box.gpufleet("run").exits(1);
        assertThat(box.gpufleet("bisect", "s", "--good", first).exits(0).out())
                .contains("first bad commit is " + culprit.substring(0, 12));
        assertThat(box.gpufleet("run", "--ref", first + "~1").exits(2).err())
                .contains("ci/gpufleet.conf", "the commit has no such file");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            include "PRIVATE"                           | only files of the repository
            include file("../../lab/private.conf")      | only files of the repository
            include "~/private.conf"                    | only files of the repository
            include url("file://PRIVATE")               | only files of the repository
            include "link.conf"                         | the commit has no such file
            setup = ${HOME}                             | substitution
            setup = "echo <GPUFLEET_SECRET_FORK_USER>"  | cannot name GPUFLEET_SECRET_
            """)
    void itCannotReadTheControllersFilesOrEnvironment(String line, String message) throws Exception {
        Path file = Sandbox.write(box.confDir.resolve("private.conf"), "setup = true");
        box.fork.write("ci/base.conf", "include \"backends\"\n" + line.replace("PRIVATE", file.toString()));
        Files.createSymbolicLink(box.fork.dir().resolve("ci/link.conf"), file);
        recipe("any.sh");

        assertThat(box.gpufleet("run").exits(2).err()).contains(message);
    }

    private String recipe(String script) throws Exception {
        return box.fork
                .write(
                        "ci/gpufleet.conf",
                        "include \"base.conf\"\nsuites.s { runner = command, command = \"bash " + script + "\" }\n")
                .commit();
    }
}
