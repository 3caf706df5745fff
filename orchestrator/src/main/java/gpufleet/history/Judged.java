package gpufleet.history;

import gpufleet.model.RunResult;
import gpufleet.store.RunRecord;

/** A run's record with its result, which takes a while to work out for a large one. */
public record Judged(RunRecord run, RunResult result) {}
