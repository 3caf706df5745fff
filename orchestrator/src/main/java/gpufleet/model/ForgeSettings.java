package gpufleet.model;

import java.net.URI;

/**
 * The repository whose pushes and pull requests {@code serve} tests.
 *
 * @param github false for Gitea and Forgejo
 * @param api ends in a slash
 * @param repository as {@code owner/name}
 */
public record ForgeSettings(boolean github, URI api, String repository) {
    public static final URI GITHUB_API = URI.create("https://api.github.com/");
}
