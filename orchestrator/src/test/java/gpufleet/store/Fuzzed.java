package gpufleet.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Json;
import gpufleet.config.LabReader;
import gpufleet.model.BadUsage;
import gpufleet.model.Complete;
import gpufleet.model.Lab;
import gpufleet.model.Past;
import gpufleet.model.Pin;
import gpufleet.model.Plan;
import gpufleet.plan.Background;
import gpufleet.plan.Manner;
import gpufleet.plan.Planner;
import gpufleet.plan.Request;
import gpufleet.report.JsonReport;
import gpufleet.report.JunitReport;
import gpufleet.report.Progress;
import gpufleet.report.Screen;
import gpufleet.report.StatusLine;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintWriter;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import javax.xml.parsers.SAXParserFactory;
import org.xml.sax.helpers.DefaultHandler;

/** What must hold for any bytes at all. Jazzer calls these from scripts/fuzz.sh, and FuzzTest from every build. */
public final class Fuzzed {
    static final String USUAL = "SERVERS=a\nFORK=.\nBRANCH=main\nBACKENDS=cpu\nREMOTE_PATH=w\nRECIPE=recipe\n";

    private static Sample sample;

    private Fuzzed() {}

    /** A configuration is read, and can be planned and stored, or it is refused with a message. */
    public static final class Conf {
        private Conf() {}

        public static void fuzzerTestOneInput(byte[] bytes) throws IOException {
            read(bytes, new byte[0]);
        }
    }

    public static final class Recipe {
        private Recipe() {}

        public static void fuzzerTestOneInput(byte[] bytes) throws IOException {
            read(USUAL.getBytes(UTF_8), bytes);
        }
    }

    /** A journal can be folded, judged, learnt from and reported, and its files stay in the run's folder. */
    public static final class Journal {
        private Journal() {}

        public static void fuzzerTestOneInput(byte[] bytes) throws Exception {
            Files.deleteIfExists(sample().journal);
            RunRecord run = sample().store.open(null);
            ServerRecord server = run.server("local", 1);
            PrintWriter nowhere = new PrintWriter(Writer.nullWriter());
            Screen screen = new Screen(nowhere, null);
            try (Progress progress = screen.progress(run.states(), Past.NOTHING);
                    OutputStream journal = server.appender(event -> progress.heard(server.state(), event))) {
                journal.write(bytes);
            }
            StatusLine.all(run.states(), Past.NOTHING, false);
            Path past = sample().root.resolve("past");
            Json.write(past, Past.NOTHING.with(run.states()));
            Complete.read(past, Past.class);
            for (Event.Kept kept : server.state().artifacts()) {
                if (!server.artifact(kept).normalize().startsWith(server.artifacts())) {
                    throw new AssertionError(kept + " leaves its folder");
                }
            }
            JsonReport.write(run.result(), OutputStream.nullOutputStream());
            ByteArrayOutputStream xml = new ByteArrayOutputStream();
            JunitReport.write(run.result(), xml);
            SAXParserFactory.newDefaultInstance()
                    .newSAXParser()
                    .parse(new ByteArrayInputStream(xml.toByteArray()), new DefaultHandler());
        }
    }

    static Lab read(byte[] conf, byte[] recipe) throws IOException {
        Files.write(sample().root.resolve("recipe"), recipe);
        try {
            Lab lab = LabReader.read(Files.write(sample().root.resolve("conf"), conf), warning -> {});
            Request request = new Request(
                    Goal.TEST,
                    List.of(),
                    List.of(),
                    List.of(),
                    List.of(),
                    List.of(),
                    false,
                    List.of(),
                    false,
                    Manner.USUAL);
            Plan plan = new Planner(lab, request)
                    .plan(
                            "run",
                            new Pin("main", null, "0"),
                            new Background(Past.NOTHING, List.of("src/a"), null, Map.of(), List.of()));
            Json.write(sample().root.resolve("plan"), plan);
            Complete.read(sample().root.resolve("plan"), Plan.class);
            return lab;
        } catch (BadUsage refused) {
            return null;
        }
    }

    private static Sample sample() throws IOException {
        if (sample == null) {
            sample = new Sample(Sample.ORIGINAL.resolveSibling("format-1-pool"));
            Runtime.getRuntime().addShutdownHook(new Thread(sample::close));
        }
        return sample;
    }
}
