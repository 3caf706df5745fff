package gpufleet.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.util.Bash;
import gpufleet.support.Programs;
import gpufleet.support.Sandbox;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.jar.JarFile;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The example, the templates, and the installed program. */
class InstallIT {
    @RegisterExtension
    final Sandbox box = new Sandbox();

    @Test
    void theExampleRunsOnTheCpuAndOnRealOpenCl() throws Exception {
        box.bash("cp -R " + Sandbox.PROJECT.resolve("docs/examples/saxpy") + "/. ../fork")
                .exits(0);
        box.fork.commit();
        box.conf("RECIPE=../fork/gpufleet.conf");
        assertThat(box.report(0, "run").tests("backend", "outcome")).hasSize(5).containsOnly("cpu passed");

        Programs.require("cc");
        Programs.require("PoCL", Files.exists(Path.of("/etc/OpenCL/vendors/pocl.icd")));
        Programs.require("OpenCL's headers", Files.exists(Path.of("/usr/include/CL/cl.h")));
        box.conf("RECIPE=../fork/gpufleet.conf", "BACKENDS=opencl");
        assertThat(box.report(0, "run").tests("backend", "outcome")).hasSize(5).containsOnly("opencl passed");

        box.bash("cd ../fork && sed 's/] + y/] - y/' opencl.c > wrong && mv wrong opencl.c")
                .exits(0);
        box.fork.commit();
        assertThat(box.report(1, "run").outcomes()).contains("large failed");
    }

    @Test
    void theTemplateIsNamedAsSuchAndNeverOverwritten() throws Exception {
        box.gpufleet("generate-config").exits(0);
        assertThat(box.gpufleet("run").exits(2).err()).contains("remoteTesting.conf:4", "unedited template");

        Sandbox.write(box.confDir.resolve("remoteTesting.conf"), "mine");
        assertThat(box.gpufleet("generate-config", "--recipe", "command")
                        .exits(2)
                        .err())
                .contains("--force");
        assertThat(Sandbox.children(box.confDir)).hasSize(1);
        assertThat(box.confDir.resolve("remoteTesting.conf")).hasContent("mine");
    }

    @ParameterizedTest
    @ValueSource(strings = {"cmake", "maven", "pytest", "julia"})
    void aStarterRecipeNeedsOnlyServers(String recipe) throws Exception {
        box.gpufleet("generate-config", "--recipe", recipe, "-c", "../fork/lab.conf")
                .exits(0);
        box.bash("echo SERVERS=local >> ../fork/lab.conf").exits(0);

        assertThat(box.gpufleet("run", "--dry-run", "-c", "../fork/lab.conf")
                        .exits(0)
                        .out())
                .contains("test cpu (needs none): " + recipe);
    }

    @Test
    void bothEndsMakeAnArchiveOfClassesAndRunWithoutItIfItIsDamaged() throws Exception {
        box.env.remove("GPUFLEET_CDS");
        box.checks("", "a", "grep -c 'jar.*\\.jsa' /proc/$PPID/maps >> $MARKS/mapped; true");
        String run = Bash.quote(unpack().resolve("bin/gpufleet").toString()) + " run";

        box.bash(run + " --suite none").exits(2);
        assertThat(box.bash(run + " && " + run).exits(0).err()).isEmpty();
        box.bash(
                        "for f in ~/.cache/gpufleet/*.jsa ~/.gpufleet/agent/*.jsa; do [ $(wc -c < $f) -gt 8000000 ] && rm -f $f && echo x > $f || exit; done")
                .exits(0);
        assertThat(box.bash(run).exits(0).err()).isEmpty();

        assertThat(box.lines("mapped")).map(count -> !count.equals("0")).containsExactly(true, true, false);
    }

    @Test
    void aRunOfTheBareJarLeavesOutTheOptimizingCompiler() throws Exception {
        box.checks("", "a", "true");

        assertThat(box.bash(Sandbox.JAVA + " -XX:+PrintCompilation -jar " + Sandbox.JAR + " run")
                        .exits(0)
                        .out())
                .contains("Excluding compile");
    }

    @Test
    void theArchiveRunsTheStarterRecipeOutsideTheCheckout() throws Exception {
        Path prefix = unpack();
        Files.createSymbolicLink(box.bin.resolve("gpufleet"), prefix.resolve("bin/gpufleet"));
        box.program("make", "echo \"make $*\" >> $MARKS/made");

        String out = box.bash("cd ../fork && gpufleet generate-config --recipe command"
                        + " && echo SERVERS=local >> remoteTesting.conf && gpufleet run")
                .exits(0)
                .out();

        assertThat(out).contains("then: gpufleet run", "GREEN: 1 passed");
        assertThat(box.lines("made")).containsExactly("make ", "make test");
    }

    @Test
    void bashCompletesAndManRenders() throws Exception {
        Path share = unpack().resolve("share");
        assertThat(box.bash("source '" + share + "/bash-completion/completions/gpufleet'"
                                + "; COMP_WORDS=(gpufleet run --no-b) COMP_CWORD=2 COMP_LINE='gpufleet run --no-b'"
                                + "; _complete_gpufleet; echo \"${COMPREPLY[@]}\"")
                        .exits(0)
                        .out())
                .isEqualTo("--no-build\n");

        Programs.require("man");
        assertThat(box.bash("man -M '" + share + "/man' gpufleet-run").exits(0).out())
                .contains("SYNOPSIS", "--detach");
    }

    @Test
    void zshCompletes() throws Exception {
        Path functions = unpack().resolve("share/zsh/site-functions");
        Sandbox.write(
                box.home.resolve(".zshrc"),
                "fpath=('" + functions + "' $fpath); autoload compinit; compinit -u; PS1='ready> '\n");
        String tmux = Programs.require("tmux") + " -f /dev/null -S " + box.root.resolve("tmux.sock") + " ";
        box.bash(tmux + "new-session -d " + Programs.require("zsh")).exits(0);
        try {
            Sandbox.until(
                    () -> box.bash(tmux + "capture-pane -p").exits(0).out().contains("ready>"));
            box.bash(tmux + "send-keys 'gpufleet build-r' Tab '' --fu Tab").exits(0);

            Sandbox.until(
                    () -> box.bash(tmux + "capture-pane -p").exits(0).out().contains("build-remote --full"));
        } finally {
            box.bash(tmux + "kill-server").exit();
        }
    }

    @Test
    void theArchiveHasTheNoticeOfEveryBundledLibrary() throws Exception {
        Path docs = unpack().resolve("share/doc/gpufleet");
        String page = Files.readString(docs.resolve("docs/internals/third-party.md"));
        List<String> packages = Pattern.compile("\\| `([a-z0-9.]+)` \\|")
                .matcher(page)
                .results()
                .map(row -> row.group(1).replace('.', '/') + "/")
                .toList();
        try (JarFile jar = new JarFile(Sandbox.JAR.toFile())) {
            assertThat(jar.stream()
                            .map(entry -> entry.getName().replaceFirst("META-INF/versions/\\d+/", ""))
                            .filter(name -> name.endsWith(".class") && !name.startsWith("gpufleet/")))
                    .isNotEmpty()
                    .allMatch(name -> packages.stream().anyMatch(name::startsWith));
        }
        assertThat(Pattern.compile("`(licenses/[^`]+)`")
                        .matcher(page)
                        .results()
                        .map(file -> docs.resolve(file.group(1))))
                .hasSizeGreaterThan(8)
                .allMatch(Files::exists);
    }

    private Path unpack() throws Exception {
        Path prefix = Files.createDirectory(box.root.resolve("my prefix"));
        box.bash("tar -xzf " + Sandbox.JAR.getParent() + "/gpufleet-*.tar.gz --strip-components=1 -C '" + prefix + "'")
                .exits(0);
        return prefix;
    }
}
