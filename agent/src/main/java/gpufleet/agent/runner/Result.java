package gpufleet.agent.runner;

import gpufleet.agent.protocol.Outcome;

/** One test's outcome in one process. */
public record Result(String name, Outcome outcome, double seconds, String message) {}
