package gpufleet.source;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.protocol.Secrets;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.ProcessBuilder.Redirect;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.eclipse.jgit.transport.CredentialItem;
import org.eclipse.jgit.transport.CredentialsProvider;
import org.eclipse.jgit.transport.URIish;
import org.eclipse.jgit.transport.UsernamePasswordCredentialsProvider;
import org.slf4j.LoggerFactory;

/** JGit calls no credential helper, so a private fork's password is asked of the user's git. */
final class CredentialHelper extends CredentialsProvider {
    private static final int LIMIT_SECONDS = 30;

    private final Map<String, String> typed;

    /** @param secrets holds those that were in the URL */
    CredentialHelper(Secrets secrets) {
        this.typed = secrets.values();
    }

    @Override
    public boolean isInteractive() {
        return false;
    }

    @Override
    public boolean supports(CredentialItem... items) {
        return new UsernamePasswordCredentialsProvider("", "").supports(items);
    }

    @Override
    public boolean get(URIish uri, CredentialItem... items) {
        Optional<String> named = Optional.ofNullable(typed.get(Secrets.FORK_USER));
        List<String> answer = typed.containsKey(Secrets.FORK_PASSWORD)
                ? List.of()
                : ask(named.map(uri::setUser).orElse(uri));
        Optional<String> user = field(answer, "username=").or(() -> named);
        // A token may stand alone, as the user.
        Optional<String> password =
                field(answer, "password=").or(() -> named.map(name -> typed.getOrDefault(Secrets.FORK_PASSWORD, "")));
        return user.isPresent()
                && password.isPresent()
                && new UsernamePasswordCredentialsProvider(user.get(), password.get()).get(uri, items);
    }

    private static List<String> ask(URIish uri) {
        ProcessBuilder builder = new ProcessBuilder("git", "credential", "fill").redirectError(Redirect.DISCARD);
        builder.environment().putAll(Map.of("GIT_TERMINAL_PROMPT", "0", "GCM_INTERACTIVE", "never"));
        try {
            Process git = builder.start();
            try (OutputStream question = git.getOutputStream()) {
                question.write(("url=" + uri.toPrivateString() + "\n\n").getBytes(UTF_8));
            }
            if (git.waitFor(LIMIT_SECONDS, TimeUnit.SECONDS)) {
                return git.inputReader(UTF_8).lines().toList();
            }
            git.destroyForcibly();
        } catch (IOException | InterruptedException e) {
            LoggerFactory.getLogger(CredentialHelper.class).debug("git gave no credentials", e);
        }
        return List.of();
    }

    private static Optional<String> field(List<String> answer, String prefix) {
        return answer.stream()
                .filter(line -> line.startsWith(prefix))
                .map(line -> line.substring(prefix.length()))
                .findFirst();
    }
}
