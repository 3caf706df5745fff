package gpufleet.support;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A git repository, worked on with the real git. */
public record Repo(Sandbox box, Path dir) {

    public static Repo create(Sandbox box, Path dir) throws Exception {
        Repo repo = new Repo(box, Files.createDirectories(dir));
        repo.git("init", "-q");
        repo.git("symbolic-ref", "HEAD", "refs/heads/main");
        return repo;
    }

    public Repo write(String file, String text) throws Exception {
        Sandbox.write(dir.resolve(file), text);
        return this;
    }

    public String commit() throws Exception {
        git("add", "-A");
        git("commit", "-q", "--allow-empty", "-m", "change " + System.nanoTime());
        return head();
    }

    public String head() throws Exception {
        return git("rev-parse", "HEAD");
    }

    public String git(String... args) throws Exception {
        List<String> words = new ArrayList<>(List.of("git", "-C", dir.toString()));
        words.addAll(List.of(args));
        return box.start(words).exits(0).out().strip();
    }

    /** Starts git's daemon for it, and returns the URL. */
    public String serve() throws Exception {
        int port = Fleet.closedPort();
        ChildProcess daemon = box.bash("exec git daemon --verbose --export-all --listen=127.0.0.1 --port=" + port
                + " --base-path=" + box.root);
        Sandbox.until(() -> daemon.err().contains("Ready to rumble"));
        return "git://127.0.0.1:" + port + "/" + box.root.relativize(dir);
    }
}
