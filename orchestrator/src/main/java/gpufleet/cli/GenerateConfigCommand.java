package gpufleet.cli;

import gpufleet.cli.options.GlobalOptions;
import gpufleet.config.Templates;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        name = "generate-config",
        description = "Write a commented remoteTesting.conf, and a starter recipe where one is needed.")
final class GenerateConfigCommand implements Callable<Integer> {
    @Mixin
    private GlobalOptions global = new GlobalOptions();

    @Option(
            names = "--recipe",
            paramLabel = "NAME",
            description = "hat (the default), cmake, maven, pytest, julia, or command for anything else.")
    private String recipe = Templates.DEFAULT;

    @Option(names = "--force", description = "Replace files that exist.")
    private boolean force;

    @Override
    public Integer call() {
        Templates.write(global.file(), recipe, force)
                .forEach(file -> global.out().println("Wrote " + file));
        global.out()
                .println("Fill in SERVERS, then: " + global.workspace().rerun().command("run", List.of()));
        return 0;
    }
}
