package gpufleet.source;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.model.PinnedCommit;
import gpufleet.model.ServerHoldings;
import gpufleet.util.UsageException;
import java.io.BufferedOutputStream;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.Deflater;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.eclipse.jgit.errors.ConfigInvalidException;
import org.eclipse.jgit.lib.BlobBasedConfig;
import org.eclipse.jgit.lib.Config;
import org.eclipse.jgit.lib.Constants;
import org.eclipse.jgit.lib.FileMode;
import org.eclipse.jgit.lib.ObjectId;
import org.eclipse.jgit.lib.ObjectReader;
import org.eclipse.jgit.lib.Repository;
import org.eclipse.jgit.revwalk.RevCommit;
import org.eclipse.jgit.treewalk.TreeWalk;

/** Packs a commit's submodules and Git LFS files, at any depth, for a server that cannot fetch them. What cannot be had here is left to it. */
public final class PartsPacker {
    private static final Pattern POINTER =
            Pattern.compile("(?s)version https://git-lfs\\.github\\.com/spec/.*?\noid sha256:(\\p{XDigit}{64})\n.*");
    private static final int LARGEST_POINTER = 1024;
    private final ServerHoldings server;
    private final Consumer<String> say;
    private final ZipOutputStream zip;
    private final Set<String> packed = new HashSet<>();

    private record Contents(Map<String, String> gitlinks, Set<String> lfsObjects) {}

    private PartsPacker(ServerHoldings server, Consumer<String> say, ZipOutputStream zip) {
        this.server = server;
        this.say = say;
        this.zip = zip;
    }

    /** Returns whether the archive holds anything. */
    public static boolean write(
            ForkRepository fork, PinnedCommit pin, ServerHoldings server, Consumer<String> say, Path file)
            throws IOException {
        try (ZipOutputStream zip = new ZipOutputStream(new BufferedOutputStream(Files.newOutputStream(file)));
                Repository repository = fork.containing(pin)) {
            zip.setLevel(Deflater.NO_COMPRESSION);
            PartsPacker packer = new PartsPacker(server, say, zip);
            packer.addParts(fork, repository, pin.commit());
            return !packer.packed.isEmpty();
        }
    }

    private void addParts(ForkRepository origin, Repository repository, String commit) throws IOException {
        RevCommit parsed = repository.parseCommit(ObjectId.fromString(commit));
        Contents contents = contents(repository, parsed);
        addLfsObjects(origin, repository, commit, contents.lfsObjects());
        if (contents.gitlinks().isEmpty()) {
            return;
        }
        Config declared;
        try {
            declared = new BlobBasedConfig(null, repository, parsed, Constants.DOT_GIT_MODULES);
        } catch (ConfigInvalidException | FileNotFoundException e) {
            // The server's git says what is wrong.
            return;
        }
        for (String name : declared.getSubsections("submodule")) {
            String path = String.valueOf(declared.getString("submodule", name, "path"));
            String id = contents.gitlinks().get(path);
            String url = declared.getString("submodule", name, "url");
            if (id != null && url != null && !"none".equals(declared.getString("submodule", name, "update"))) {
                addSubmodule(origin, repository, name, path, url, id);
            }
        }
    }

    /** From the clone on this machine if that has the commit; else, if the server cannot reach its URL, from there. */
    private void addSubmodule(ForkRepository parent, Repository above, String name, String path, String url, String id)
            throws IOException {
        Optional<ForkRepository> origin = parent.submodule(url);
        Stream<File> clones = Stream.concat(
                Stream.of(new File(above.getDirectory(), "modules/" + name)),
                above.isBare() ? Stream.of() : Stream.of(new File(above.getWorkTree(), path)));
        Optional<Repository> local = clones.flatMap(clone -> ForkRepository.openIfHolds(clone, id).stream())
                .findFirst();
        if (local.isEmpty() && (origin.isEmpty() || server.canRead(origin.get().location()))) {
            return;
        }
        Repository repository;
        try {
            repository =
                    local.isPresent() ? local.get() : origin.orElseThrow().containing(new PinnedCommit(id, null, id));
        } catch (IOException | UsageException e) {
            say.accept("the submodule " + path + " cannot be had here either: " + e.getMessage());
            return;
        }
        try (repository) {
            if (!server.submoduleCommits().contains(id) && packed.add(id)) {
                zip.putNextEntry(new ZipEntry("shallow/" + id));
                zip.write(String.join("\n", PackBuilder.boundaries(repository)).getBytes(UTF_8));
                zip.putNextEntry(new ZipEntry("pack/" + id));
                PackBuilder.write(repository, id, server.submoduleHistory(), zip);
            }
            addParts(origin.orElse(parent), repository, id);
        }
    }

    private void addLfsObjects(ForkRepository origin, Repository repository, String commit, Set<String> all)
            throws IOException {
        Map<String, Path> wanted = new TreeMap<>();
        Path store = repository
                .getCommonDirectory()
                .toPath()
                .resolve(Objects.requireNonNullElse(repository.getConfig().getString("lfs", null, "storage"), "lfs"));
        all.stream()
                .filter(oid -> server.wantsLfs() && !server.lfsObjects().contains(oid))
                .forEach(oid -> wanted.put(
                        oid, store.resolve("objects/" + oid.substring(0, 2) + "/" + oid.substring(2, 4) + "/" + oid)));
        if (!wanted.values().stream().allMatch(Files::exists)) {
            origin.fetchLfsObjects(repository, commit)
                    .ifPresent(why -> say.accept("some Git LFS files cannot be had here either: " + why));
        }
        for (Map.Entry<String, Path> object : wanted.entrySet()) {
            if (Files.exists(object.getValue()) && packed.add(object.getKey())) {
                zip.putNextEntry(new ZipEntry("lfs/" + object.getKey()));
                Files.copy(object.getValue(), zip);
            }
        }
    }

    /** Files are read only if some .gitattributes mentions LFS. */
    private static Contents contents(Repository repository, RevCommit commit) throws IOException {
        Contents contents = new Contents(new HashMap<>(), new HashSet<>());
        List<ObjectId> files = new ArrayList<>();
        boolean usesLfs = false;
        try (TreeWalk walk = new TreeWalk(repository)) {
            walk.addTree(commit.getTree());
            walk.setRecursive(true);
            ObjectReader reader = walk.getObjectReader();
            while (walk.next()) {
                if (FileMode.GITLINK.equals(walk.getRawMode(0))) {
                    contents.gitlinks()
                            .put(walk.getPathString(), walk.getObjectId(0).name());
                } else if (walk.getNameString().equals(Constants.DOT_GIT_ATTRIBUTES)) {
                    usesLfs |= new String(reader.open(walk.getObjectId(0)).getBytes(), UTF_8).contains("filter=lfs");
                } else {
                    files.add(walk.getObjectId(0));
                }
            }
            for (ObjectId file : usesLfs ? files : List.<ObjectId>of()) {
                boolean small = reader.getObjectSize(file, Constants.OBJ_BLOB) < LARGEST_POINTER;
                Matcher pointer =
                        POINTER.matcher(small ? new String(reader.open(file).getBytes(), UTF_8) : "");
                if (pointer.matches()) {
                    contents.lfsObjects().add(pointer.group(1));
                }
            }
        }
        return contents;
    }
}
