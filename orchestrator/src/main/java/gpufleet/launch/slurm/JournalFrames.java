package gpufleet.launch.slurm;

import gpufleet.agent.protocol.SlurmSpec;
import gpufleet.remote.FrameReader;
import java.io.FilterOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.HashSet;
import java.util.Set;

/** Passes on what is new in each task's journal, up to a NUL, which is how NFS shows bytes that have not arrived yet. */
public final class JournalFrames extends FrameReader {
    private final Set<Integer> wanted;
    private final Sinks sinks;

    public interface Sinks {
        /** The stream for a task's journal. Closing it must drop an unfinished line, which is sent again next time. */
        OutputStream open(int task) throws IOException;
    }

    public JournalFrames(Set<Integer> wanted, Sinks sinks) {
        this.wanted = new HashSet<>(wanted);
        this.sinks = sinks;
    }

    @Override
    protected OutputStream begin(int number) throws IOException {
        int task = number + SlurmSpec.BUILD;
        return new FilterOutputStream(wanted.remove(task) ? sinks.open(task) : OutputStream.nullOutputStream()) {
            private boolean cut;

            @Override
            public void write(byte[] bytes, int from, int length) throws IOException {
                int count = 0;
                while (!cut && count < length && bytes[from + count] != 0) {
                    count++;
                }
                cut |= count < length;
                out.write(bytes, from, count);
            }
        };
    }
}
