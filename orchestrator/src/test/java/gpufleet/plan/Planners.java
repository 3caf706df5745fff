package gpufleet.plan;

import gpufleet.agent.protocol.Job.Goal;
import gpufleet.config.FleetConfigReader;
import gpufleet.model.FleetConfig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Planners of a test run, read from real files. The backend and the recipe are the caller's. */
public final class Planners {
    private Planners() {}

    public static Planner of(String settings, String recipe, String... tests) throws IOException {
        Path folder = Files.createTempDirectory("planner");
        Path recipeFile = Files.writeString(folder.resolve("r"), recipe);
        Path conf =
                Files.writeString(folder.resolve("conf"), "FORK=.\nBRANCH=main\nREMOTE_PATH=w\nRECIPE=r\n" + settings);
        FleetConfig config = FleetConfigReader.read(conf, warning -> {});
        for (Path file : List.of(recipeFile, conf, folder)) {
            Files.delete(file);
        }
        return new Planner(
                config,
                new RunRequest(
                        Goal.TEST,
                        List.of(),
                        List.of(),
                        List.of(),
                        List.of(tests),
                        List.of(),
                        false,
                        List.of(),
                        false,
                        RunOptions.DEFAULT));
    }
}
