package gpufleet.agent.host;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Ends a command and all that it started. Descent alone misses a child that forked twice, so a process also belongs to
 * the command if it is in its session or has inherited its mark.
 */
final class ProcessTree {
    static final String MARK = "GPUFLEET_MARK";

    private static final Duration GRACE = Duration.ofSeconds(2);
    private static final Duration PAUSE = Duration.ofMillis(20);
    private static final boolean HAS_PROC = Files.exists(Path.of("/proc/self/stat"));

    private ProcessTree() {}

    /** Asks first, so that MPI launchers and containers can tidy up; then insists, for a bounded time. */
    static void end(@Nullable ProcessHandle leader, String mark) {
        Set<ProcessHandle> members = new HashSet<>();
        if (leader != null && leader.isAlive()) {
            members.add(leader);
            leader.descendants().forEach(members::add);
        }
        long start = System.nanoTime();
        refresh(members, leader, mark);
        members.forEach(ProcessHandle::destroy);
        while (!members.isEmpty() && System.nanoTime() - start < 2 * GRACE.toNanos()) {
            LockSupport.parkNanos(PAUSE.toNanos());
            refresh(members, leader, mark);
            if (System.nanoTime() - start > GRACE.toNanos()) {
                members.forEach(ProcessHandle::destroyForcibly);
            }
        }
        if (!HAS_PROC && leader != null) {
            killGroup(leader.pid());
        }
    }

    private static void refresh(Set<ProcessHandle> members, @Nullable ProcessHandle leader, String mark) {
        if (HAS_PROC) {
            String session = leader == null ? "none" : Long.toString(leader.pid());
            for (String name : Objects.requireNonNullElse(new File("/proc").list(), new String[0])) {
                if (Character.isDigit(name.charAt(0)) && belongs(Long.parseLong(name), session, mark)) {
                    ProcessHandle.of(Long.parseLong(name)).ifPresent(members::add);
                }
            }
        }
        // isAlive() is true of a zombie.
        members.removeIf(
                member -> !member.isAlive() || statField(member.pid(), 0).equals("Z"));
    }

    private static boolean belongs(long pid, String session, String mark) {
        return statField(pid, 3).equals(session) || read(pid, "environ").contains(MARK + "=" + mark);
    }

    /** Counts from the field after the program's name, which may hold spaces: state, parent, group, session. */
    private static String statField(long pid, int index) {
        String stat = read(pid, "stat");
        String[] fields = stat.substring(stat.lastIndexOf(')') + 1).strip().split(" ", index + 2);
        return index < fields.length ? fields[index] : "";
    }

    private static String read(long pid, String file) {
        try {
            return Files.readString(Path.of("/proc", Long.toString(pid), file), ISO_8859_1);
        } catch (IOException goneOrSomeoneElses) {
            return "";
        }
    }

    private static void killGroup(long group) {
        try {
            new ProcessBuilder("bash", "-c", "kill -KILL -- -" + group + " 2>/dev/null")
                    .start()
                    .onExit()
                    .join();
        } catch (IOException e) {
            System.err.println("cannot end process group " + group + ": " + e);
        }
    }
}
