package gpufleet.e2e;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A git repository, worked on with the real git. */
record Repo(Sandbox box, Path dir) {

    static Repo create(Sandbox box, Path dir) throws Exception {
        Repo repo = new Repo(box, Files.createDirectories(dir));
        repo.git("init", "-q");
        repo.git("symbolic-ref", "HEAD", "refs/heads/main");
        return repo;
    }

    Repo write(String file, String text) throws Exception {
        Sandbox.write(dir.resolve(file), text);
        return this;
    }

    String commit() throws Exception {
        git("add", "-A");
        git("commit", "-q", "--allow-empty", "-m", "change " + System.nanoTime());
        return head();
    }

    String head() throws Exception {
        return git("rev-parse", "HEAD");
    }

    String git(String... args) throws Exception {
        List<String> words = new ArrayList<>(List.of("git", "-C", dir.toString()));
        words.addAll(List.of(args));
        return box.start(words).exits(0).out().strip();
    }
}
