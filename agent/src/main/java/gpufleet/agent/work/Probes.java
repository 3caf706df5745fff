package gpufleet.agent.work;

import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.GpuProbe;
import gpufleet.agent.gpu.Hardware;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Event.Phase;
import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Recipe.Needs;
import gpufleet.agent.protocol.Status;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Finds out, once for each kind, whether the server has the hardware that the job's backends need. */
final class Probes {
    /** A busy server can take ten seconds to answer. */
    static final Duration LIMIT = Duration.ofSeconds(60);

    private final Job job;
    private final Shell shell;
    private final Journal journal;
    private final Map<Needs, Hardware> found = new EnumMap<>(Map.of(Needs.NONE, Hardware.NOT_NEEDED));

    private final Map<GpuProbe, List<Device>> gauged = new LinkedHashMap<>();

    Probes(Job job, Shell shell, Journal journal) {
        this.job = job;
        this.shell = shell;
        this.journal = journal;
    }

    /** The backends that can run here, by name. */
    Map<String, Hardware> usableBackends() throws IOException {
        Map<String, Hardware> usable = new LinkedHashMap<>();
        for (Backend backend : job.recipe().backends()) {
            Hardware hardware = hardware(backend.needs());
            if (hardware.presence().usable()) {
                usable.put(backend.name(), hardware);
            } else if (hardware.presence() == Presence.BROKEN) {
                journal.add(new Event.Fault(Status.GPU_FAULT, backend.name() + ": " + hardware.detail(), null));
            }
        }
        return usable;
    }

    /** The devices that each probe can keep watch on. */
    Map<GpuProbe, List<Device>> gauged() {
        return gauged;
    }

    private Hardware hardware(Needs needs) {
        if (!found.containsKey(needs)) {
            try {
                found.put(needs, probe(needs));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
        return found.getOrDefault(needs, Hardware.NOT_NEEDED);
    }

    private Hardware probe(Needs needs) throws IOException {
        journal.enter(Phase.PROBE, needs.toString());
        GpuProbe probe = GpuProbe.of(needs, job.machine().gpus(), this::hardware);
        List<String> output = new ArrayList<>();
        Shell.Ran ran = shell.capture(
                new Shell.Task(
                        shell.rememberSetup() + "exec 2>&1\n" + probe.toolkitCommand() + probe.command(), ".", LIMIT),
                output::add);
        String toolkit = output.stream()
                .filter(line -> line.startsWith(GpuProbe.TOOLKIT))
                .map(line -> line.substring(GpuProbe.TOOLKIT.length()))
                .findFirst()
                .orElse(null);
        output.removeIf(line -> line.startsWith(GpuProbe.TOOLKIT));
        Hardware hardware = probe.read(ran.exit(), output);
        journal.add(new Event.Probed(needs, hardware.presence(), hardware.detail(), hardware.cards(), toolkit));
        if (!hardware.remark().isEmpty()) {
            journal.notice(hardware.remark());
        }
        if (!hardware.devices().isEmpty()
                && probe.gaugeCommand(hardware.devices()).isPresent()) {
            gauged.put(probe, hardware.devices());
        }
        return hardware;
    }
}
