package gpufleet.forge;

import gpufleet.agent.json.StoredNames;

/**
 * @param state pending, success, failure or error
 * @param url empty for none
 */
@StoredNames("state description url")
public record CommitStatus(String state, String description, String url) {}
