package gpufleet.agent.work;

import gpufleet.agent.protocol.JobFiles;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Where a job's files are. They differ only for a part that Slurm runs.
 *
 * @param job holds the job, and the files by which the controller stops it
 * @param own holds the journal and the logs
 */
public record Folders(Path job, Path own) {
    boolean isPart() {
        return !job.equals(own);
    }

    /** One that no other job has. */
    String name() {
        return job.getFileName() + (isPart() ? "." + own.getFileName() : "");
    }

    boolean cancelAsked() {
        return Files.exists(job.resolve(JobFiles.CANCEL));
    }
}
