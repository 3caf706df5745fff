package gpufleet.model;

import gpufleet.agent.json.Json;
import gpufleet.agent.json.StoredNames;
import org.jspecify.annotations.Nullable;

/**
 * What a job's folder on the server tells those who have no record of its run.
 *
 * @param checkout REMOTE_PATH as typed, which tells one project from another
 * @param commit empty if the checkout is taken as it stands
 * @param trial whether it is no run of its own, but part of a session, a bisection or the like
 */
@StoredNames("format owner checkout branch commit variant trial")
public record JobSummary(
        int format,
        String owner,
        String checkout,
        String branch,
        String commit,
        @Nullable String variant,
        boolean trial)
        implements Json.Stored {
    /** For a job of release format 1. */
    public static final JobSummary UNKNOWN = new JobSummary(Json.FORMAT, "?", "", "", "", null, false);

    public static JobSummary of(Plan plan, Plan.ServerJob server, boolean trial) {
        Origin origin = plan.scope().origin();
        return new JobSummary(
                Json.FORMAT,
                origin == null ? UNKNOWN.owner : origin.owner(),
                server.address().checkout(),
                plan.branch(),
                plan.pin() == null ? "" : plan.pin().commit(),
                server.job().recipe().variantName(),
                trial);
    }
}
