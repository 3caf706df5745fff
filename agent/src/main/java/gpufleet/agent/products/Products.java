package gpufleet.agent.products;

import gpufleet.agent.build.IncrementalBuild;
import gpufleet.agent.build.WorkingTree;
import gpufleet.agent.job.JobAbortedException;
import gpufleet.agent.job.JobPaths;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.json.Json;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JobStatus;
import gpufleet.agent.protocol.Recipe;
import gpufleet.agent.transfer.ChunkStore;
import gpufleet.agent.transfer.Manifest;
import gpufleet.agent.transfer.Manifest.Entry;
import gpufleet.agent.transfer.Manifest.Kind;
import gpufleet.agent.transfer.Packer;
import gpufleet.agent.util.ConfinedFiles;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.FileVisitResult;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Lists what a build for other servers has made. No test runs and no person works in its checkout, so the products are
 * all files that differ from the commit. The manifest is written last, and only if every step has passed.
 */
public record Products(Job job, JobPaths paths, Path state, RecipeShell shell, SentFiles sent) {
    static final byte[] ELF = {0x7f, 'E', 'L', 'F'};

    static String platform() {
        return System.getProperty("os.name") + " "
                + System.getProperty("os.arch").replace("amd64", "x86_64");
    }

    public void build(String commit, IncrementalBuild build) throws IOException {
        Set<String> backends =
                job.recipe().backends().stream().map(Recipe.Backend::name).collect(Collectors.toSet());
        checkKeepsToCheckout(build, backends);
        Map<String, String> sources = new HashMap<>();
        sent.tracked().forEach(path -> sources.put(path, Packer.stamp(root().resolve(path))));
        build.run(commit, backends);
        if (build.hasFailed()) {
            return;
        }
        checkKeepsToCheckout(build, backends);
        ChunkStore chunks = sent.chunks();
        List<Entry> entries = new ArrayList<>(new Packer(chunks, state.resolve("packed.json")).pack(made(sources)));
        Optional<String> baked = new Archives(shell, state.resolve("archives-checked")).holdingPath(entries);
        if (baked.isPresent()) {
            throw cannotMove(baked.get() + " holds the checkout's path");
        }
        sources.forEach((path, stamp) -> {
            if (!stamp.isEmpty() && Packer.stamp(root().resolve(path)).isEmpty()) {
                entries.add(new Entry(path, Kind.ABSENT, 0, 0, List.of(), null));
            }
        });
        shell.checkNotStopped();
        Manifest manifest = new Manifest(Json.FORMAT, entries, describe(commit, entries));
        manifest.write(
                Files.createTempFile(paths.job(), "draft", ""), paths.job().resolve(Manifest.PRODUCTS));
        chunks.prune(manifest);
    }

    private Path root() {
        return shell.checkout();
    }

    /**
     * Ends the job if a step writes outside the checkout. Those files are not sent, so another server would test its
     * own older ones.
     */
    private void checkKeepsToCheckout(IncrementalBuild build, Set<String> backends) throws IOException {
        List<Recipe.Step> installing = build.installingSteps(backends);
        for (Recipe.Step step : job.recipe().build()) {
            if (installing.contains(step)
                    || Stream.concat(Stream.of("."), step.outputs().stream())
                            .anyMatch(output -> !root().resolve(step.dir())
                                    .resolve(output)
                                    .normalize()
                                    .startsWith(root()))) {
                throw cannotMove("build step '" + step.name() + "' writes outside the checkout");
            }
        }
    }

    private static JobAbortedException cannotMove(String why) {
        return new JobAbortedException(JobStatus.NOT_BUILT, why + ", so the build cannot be moved");
    }

    /** @param sources the stamps of the commit's files before the build */
    private Map<String, Path> made(Map<String, String> sources) throws IOException {
        Set<String> folders = WorkingTree.withFolders(List.copyOf(sources.keySet()));
        Set<String> data = sent.dataFiles();
        Path top = root().toRealPath();
        Map<String, Path> made = new HashMap<>();
        Files.walkFileTree(top, new SimpleFileVisitor<>() {
            @Override
            public FileVisitResult preVisitDirectory(Path dir, BasicFileAttributes attributes) throws IOException {
                if (isOfGit(dir) || dir.endsWith("__pycache__")) {
                    return FileVisitResult.SKIP_SUBTREE;
                } else if (!dir.equals(top) && (!folders.contains(name(dir)) || sources.containsKey(name(dir)))) {
                    made.put(name(dir), dir);
                }
                return FileVisitResult.CONTINUE;
            }

            @Override
            public FileVisitResult visitFile(Path file, BasicFileAttributes attributes) throws IOException {
                String name = name(file);
                if (!isOfGit(file)
                        && !data.contains(name)
                        && !Packer.stamp(file).equals(sources.get(name))) {
                    if (attributes.isSymbolicLink() && leadsOut(file)) {
                        throw cannotMove(name + " leads to a folder outside the checkout");
                    }
                    made.put(name, file);
                }
                return FileVisitResult.CONTINUE;
            }

            /**
             * Whether it is the .git of the checkout or of a submodule. That of a clone which the build made is a
             * product.
             */
            private boolean isOfGit(Path path) throws IOException {
                return path.endsWith(".git")
                        && (top.equals(path.getParent()) || folders.contains(name(path.resolveSibling(""))));
            }

            private boolean leadsOut(Path link) throws IOException {
                return Files.isDirectory(link)
                        && Files.isWritable(link)
                        && !link.toRealPath().startsWith(top);
            }

            private String name(Path path) throws IOException {
                String name = top.relativize(path).toString();
                if (name.indexOf('\uFFFD') >= 0) {
                    throw cannotMove("the name of " + name + " is not in UTF-8");
                }
                return name;
            }
        });
        return made;
    }

    private Manifest.Build describe(String commit, List<Entry> entries) throws IOException {
        List<String> programs = new ArrayList<>();
        for (Entry entry : entries) {
            if (isProgram(entry)) {
                programs.add(entry.path());
            }
        }
        List<String> libraries =
                programs.stream().filter(MissingLibraries::isLibrary).toList();
        return new Manifest.Build(
                job.machine().name(),
                commit,
                job.recipe().variantName(),
                job.machine().isUntrusted(),
                platform(),
                Stream.of(root().toString(), root().toRealPath().toString())
                        .distinct()
                        .sorted(Comparator.comparingInt(String::length).reversed())
                        .toList(),
                job.recipe().backends().stream()
                        .map(backend -> backend.needs().toString())
                        .distinct()
                        .toList(),
                programs,
                MissingLibraries.of(libraries, shell).stream()
                        .map(MissingLibraries.Missing::what)
                        .distinct()
                        .toList());
    }

    /**
     * Whether it is an ELF executable or shared library. The probes with which CMake and Meson try the compiler do not
     * count.
     */
    private boolean isProgram(Entry entry) throws IOException {
        if (entry.kind() != Kind.BINARY
                || ((entry.mode() & 0100) == 0 && !MissingLibraries.isLibrary(entry.path()))
                || entry.path().matches("(?s)(.*/)?(CMakeFiles|meson-private)/.*")) {
            return false;
        }
        try (InputStream in = ConfinedFiles.open(root().resolve(entry.path()))) {
            return Arrays.equals(in.readNBytes(ELF.length), ELF);
        }
    }
}
