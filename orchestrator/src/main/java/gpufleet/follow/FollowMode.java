package gpufleet.follow;

/** How far a controller takes a run. */
public enum FollowMode {
    /** Starts the jobs and leaves them running. */
    START,
    /** Copies what the journals hold now, and starts nothing. */
    REFRESH,
    /** Starts what has not started, and follows every job to its end. */
    FINISH
}
