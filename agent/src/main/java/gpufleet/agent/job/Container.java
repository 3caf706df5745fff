package gpufleet.agent.job;

import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Recipe;
import gpufleet.agent.protocol.RunnerKind;
import gpufleet.agent.util.AgentJar;
import gpufleet.agent.util.Bash;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Writes the command that runs a script in an image. The script and its variables go through files in the job's private folder, so
 * that no secret is on a command line, and every runtime gets them the same way.
 */
public final class Container {
    /** Podman leaves a process that its later containers need, which must not pass for a command's leftover. */
    static final String UNMARK = "unset GPUFLEET_MARK; ulimit -S -x hard 2>/dev/null\n";

    private static final List<String> PASSED = List.of(
            "GPUFLEET_MARK",
            "USER",
            "LOGNAME",
            "TERM",
            "http_proxy",
            "https_proxy",
            "no_proxy",
            "HTTP_PROXY",
            "HTTPS_PROXY",
            "NO_PROXY",
            "CUDA_VISIBLE_DEVICES",
            "CUDA_DEVICE_ORDER",
            "ROCR_VISIBLE_DEVICES");

    /** These lead to the server's own programs and libraries. */
    private static final Pattern NOT_PASSED = Pattern.compile(".*PATH|LD_.*|_.*|HOME|(OLD)?PWD|SHLVL");

    /** The client is not the container's parent, so its end alone would leave the container running. */
    private static final String KILL_ON_SIGNAL =
            "trap '\"$gpufleet_runtime\" kill \"$gpufleet_name\" >/dev/null 2>&1; exit 143' TERM HUP INT\n";

    private final Job job;
    private final Image image;
    private final Path checkout;
    private final Path gitFolder;
    private final Path home;

    /** @param gitFolder the repository, which an extra checkout only points to */
    public Container(Job job, Image image, Path checkout, Path gitFolder, Path stateFolder) throws IOException {
        this.job = job;
        this.image = image;
        this.checkout = checkout;
        this.gitFolder = gitFolder;
        this.home = Files.createDirectories(stateFolder.resolve("home"));
    }

    String digest() {
        return image.digest();
    }

    /**
     * Returns the lines of bash that follow SETUP on the server.
     *
     * @param first the part of the script that runs before it gets the variables
     * @param tmp the command's own folder, within {@code jobTemp}
     */
    String command(String first, String script, Set<String> variables, Path tmp, Path jobTemp) throws IOException {
        String envFile = Bash.quote(tmp.resolve(".gpufleet-env").toString());
        // Docker and Podman number the GPUs that they give from 0, and a test's mask names them by UUID later.
        String renumbered = image.runtime() == Image.Engine.APPTAINER ? "" : "unset CUDA_VISIBLE_DEVICES\n";
        Path file = Files.writeString(
                tmp.resolve(".gpufleet-script"),
                "export HOME=" + Bash.quote(home.toString()) + "\n" + first + ". " + envFile + "\n" + renumbered + "cd "
                        + Bash.quote(checkout.toString()) + " || exit\n" + script + "\n");
        List<String> names = Stream.of(
                        variables.stream().filter(name -> !name.equals("PATH")),
                        PASSED.stream(),
                        job.machine().secrets().stream(),
                        image.variables().stream()
                                .filter(name -> !NOT_PASSED.matcher(name).matches()))
                .flatMap(each -> each)
                .distinct()
                .toList();
        // With its mark, a process in the container is found and ended like any other of the command's.
        return "set +eu\n{ declare -p " + Bash.join(names)
                + " \"${!SLURM_@}\"; echo \"ulimit -S -x $(ulimit -S -x) 2>/dev/null\"; } > "
                + envFile + " 2>/dev/null\ngpufleet_options=()\n" + gpuOptions()
                + (image.runtime() == Image.Engine.APPTAINER
                        ? apptainer(file, jobTemp)
                        : dockerOrPodman(file, tmp, jobTemp));
    }

    private String apptainer(Path script, Path jobTemp) {
        return "exec " + Bash.quote(image.program()) + " --quiet exec --cleanenv --no-home "
                + Bash.join(image.options()) + mounts(jobTemp) + " \"${gpufleet_options[@]}\" "
                + Bash.quote(image.name()) + " bash " + Bash.quote(script.toString());
    }

    /** The script is not process 1, which signals such as SIGABRT would not end. */
    private String dockerOrPodman(Path script, Path tmp, Path jobTemp) {
        return "gpufleet_runtime=" + Bash.quote(image.program()) + " gpufleet_name=" + jobTemp.getFileName() + "-"
                + tmp.getFileName() + "\n"
                + "[ -t 0 ] && [ -t 1 ] && gpufleet_options+=(--tty)\n"
                // Podman cannot share the server's shared memory where its message queues are not mounted.
                + "[ -d /dev/mqueue ] && gpufleet_options+=(--ipc host)\n" + UNMARK + KILL_ON_SIGNAL
                + "\"$gpufleet_runtime\" run --rm --interactive --name \"$gpufleet_name\" --network host --log-driver none"
                + " --security-opt label=disable " + Bash.join(image.options()) + mounts(jobTemp)
                + " \"${gpufleet_options[@]}\" --entrypoint bash " + Bash.quote(image.name())
                + " -c 'bash \"$0\"; exit $?' "
                + Bash.quote(script.toString()) + " <&0 &\nwait $!";
    }

    /** A test gets the GPUs that it leased. A build gets all that the set-up leaves, to find their architecture. */
    private String gpuOptions() {
        String nvidia =
                switch (image.runtime()) {
                    case APPTAINER -> "gpufleet_options+=(--nv)";
                    case PODMAN ->
                        "for gpu in ${gpufleet_gpus//,/ }; do gpufleet_options+=(--device \"nvidia.com/gpu=$gpu\"); done";
                    case DOCKER ->
                        "if [ \"$gpufleet_gpus\" = all ]; then gpufleet_options+=(--gpus all);"
                                + " else gpufleet_options+=(--gpus \"\\\"device=$gpufleet_gpus\\\"\"); fi";
                };
        String amd =
                switch (image.runtime()) {
                    case APPTAINER -> "--rocm";
                    case PODMAN -> "--device /dev/kfd --device /dev/dri --group-add keep-groups";
                    case DOCKER -> "--device /dev/kfd --device /dev/dri $(printf ' --group-add %s' $(id -G))";
                };
        String forNvidia = "gpufleet_gpus=${GPUFLEET_CUDA_VISIBLE_DEVICES-${CUDA_VISIBLE_DEVICES-all}}\n"
                + "if [ -n \"$gpufleet_gpus\" ] && [ -z \"$GPUFLEET_ROCR_VISIBLE_DEVICES\" ] && command -v nvidia-smi >/dev/null &&"
                + " { [ -n \"$GPUFLEET_CUDA_VISIBLE_DEVICES\" ] || nvidia-smi -L >/dev/null 2>&1; }; then " + nvidia
                + "; fi\n";
        String forAmd =
                "[ -e /dev/kfd ] && [ -z \"$GPUFLEET_CUDA_VISIBLE_DEVICES\" ] && gpufleet_options+=(" + amd + ")\n";
        return (mayUse(Recipe.Needs.NVIDIA) ? forNvidia : "") + (mayUse(Recipe.Needs.AMD) ? forAmd : "");
    }

    private boolean mayUse(Recipe.Needs vendor) {
        return job.recipe().backends().stream()
                .anyMatch(backend -> backend.needs() == vendor || backend.needs() == Recipe.Needs.OPENCL);
    }

    /** Each is at its own path, so that the paths in logs, reports and build files hold on both sides. */
    private String mounts(Path jobTemp) {
        List<String> folders = new ArrayList<>(List.of(checkout.toString(), jobTemp.toString()));
        folders.addAll(gitFolder.startsWith(checkout) ? List.of() : List.of(gitFolder.toString()));
        Job.Containers settings = job.machine().containers();
        folders.addAll(settings == null ? List.of() : settings.mounts());
        // The junit runner has the agent's jar on its class path.
        boolean needsJar = job.recipe().suites().stream().anyMatch(suite -> suite.runner() == RunnerKind.JUNIT);
        return folders.stream().map(folder -> mount(folder, "")).collect(Collectors.joining())
                + (needsJar ? mount(AgentJar.path(), ",readonly") : "");
    }

    /** All three read the option as a line of CSV. */
    private static String mount(String folder, String options) {
        String path = ImageFinder.inHome(folder).replace("\"", "\"\"");
        return " --mount " + Bash.quote("type=bind,\"source=" + path + "\",\"destination=" + path + "\"" + options);
    }
}
