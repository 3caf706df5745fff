package gpufleet.web;

import gpufleet.agent.json.JsonNames;
import gpufleet.analysis.Trends;
import gpufleet.gpus.ServerGpus;
import gpufleet.service.Check;
import gpufleet.service.Service;
import gpufleet.verdict.Verdict;
import io.prometheus.metrics.expositionformats.PrometheusTextFormatWriter;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshot;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The service, the fleet and the branch's latest run, for Prometheus. */
final class Metrics {
    private final List<MetricSnapshot> gauges = new ArrayList<>();

    /** @param latest the branch's latest run that has ended; null if there is none */
    Metrics(Service.Status service, FleetMonitor.Snapshot fleet, Trends.@Nullable Run latest) {
        gauge(
                "checks",
                "Pushes and pull requests that wait or run",
                List.of(Check.Stage.QUEUED, Check.Stage.RUNNING),
                stage -> Labels.of("stage", JsonNames.of(stage)),
                stage -> service.checks().stream()
                        .filter(check -> check.stage() == stage)
                        .count());
        gauge("forge_last_poll_timestamp_seconds", "When the forge last answered", service.lastPoll() / 1000.0);
        gauge("fleet_last_poll_timestamp_seconds", "When the servers were last asked", fleet.at() / 1000.0);
        gauge("jobs", "The account's jobs on the servers", fleet.jobs().size());
        gauge(
                "server_up",
                "1 if the server and its GPUs answered",
                fleet.servers(),
                server -> Labels.of("server", server.server()),
                server -> server.problem() == null ? 1 : 0);
        List<Map.Entry<Labels, ServerGpus.Gpu>> gpus = fleet.servers().stream()
                .flatMap(server -> server.gpus().stream()
                        .map(gpu -> Map.entry(
                                Labels.of(
                                        "server",
                                        server.server(),
                                        "gpu",
                                        gpu.place(),
                                        "model",
                                        gpu.info().model()),
                                gpu)))
                .toList();
        gauge(
                "gpu_memory_used_bytes",
                "A GPU's memory in use",
                gpus,
                Map.Entry::getKey,
                gpu -> gpu.getValue().usedBytes());
        gauge(
                "gpu_load_ratio",
                "How busy a GPU is",
                gpus,
                Map.Entry::getKey,
                gpu -> Optional.ofNullable(gpu.getValue().load())
                        .map(percent -> percent / 100.0)
                        .orElse(null));
        gauge(
                "gpu_leases",
                "The runs that hold a GPU",
                gpus,
                Map.Entry::getKey,
                gpu -> gpu.getValue().runs().stream()
                        .filter(run -> !run.waits())
                        .count());
        if (latest != null) {
            addRun(latest);
        }
    }

    void write(OutputStream out) throws IOException {
        PrometheusTextFormatWriter.create().write(out, new MetricSnapshots(gauges));
    }

    private void addRun(Trends.Run run) {
        gauge(
                "branch_verdict",
                "1 for the verdict of the branch's latest run",
                List.of(Verdict.values()),
                verdict -> Labels.of("verdict", verdict.toString()),
                verdict -> verdict.toString().equals(run.verdict()) ? 1 : 0);
        gauge("branch_run_timestamp_seconds", "When that run began", run.began() / 1000.0);
        gauge("branch_run_duration_seconds", "How long it took", run.seconds());
        int missing = run.missing().stream().mapToInt(Trends.Missing::results).sum();
        Map<String, Integer> counts = Map.of(
                "passed",
                run.passed(),
                "flaky",
                run.flaky(),
                "failed",
                run.failed(),
                "skipped",
                run.skipped(),
                "xfail",
                run.xfail(),
                "not_run",
                run.notRun() + missing);
        gauge(
                "branch_results",
                "Its results",
                List.copyOf(counts.keySet()),
                outcome -> Labels.of("outcome", outcome),
                counts::get);
    }

    private void gauge(String name, String help, double value) {
        gauge(name, help, List.of(Labels.EMPTY), labels -> labels, labels -> value);
    }

    /** An item whose value is not known is left out. */
    private <T> void gauge(
            String name, String help, List<T> items, Function<T, Labels> labels, Function<T, @Nullable Number> values) {
        Map<Labels, Double> points = new HashMap<>();
        items.forEach(item -> Optional.ofNullable(values.apply(item))
                .ifPresent(value -> points.put(labels.apply(item), value.doubleValue())));
        GaugeSnapshot.Builder gauge =
                GaugeSnapshot.builder().name("gpufleet_" + name).help(help + ".");
        points.forEach((each, value) -> gauge.dataPoint(GaugeSnapshot.GaugeDataPointSnapshot.builder()
                .labels(each)
                .value(value)
                .build()));
        gauges.add(gauge.build());
    }
}
