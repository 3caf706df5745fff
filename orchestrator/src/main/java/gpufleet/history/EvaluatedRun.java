package gpufleet.history;

import gpufleet.store.RunRecord;
import gpufleet.verdict.RunResult;

/** A run's record with its result, which takes a while to work out for a large one. */
public record EvaluatedRun(RunRecord run, RunResult result) {}
