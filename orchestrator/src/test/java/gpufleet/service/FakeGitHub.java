package gpufleet.service;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.jr.ob.JSON;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import gpufleet.agent.json.Json;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Instant;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A stand-in for GitHub's REST API on loopback, with the paths, fields and headers of its published description. */
final class FakeGitHub implements AutoCloseable {
    private static final Pattern PATH = Pattern.compile("/repos/lab/kernels/(\\w+)/?([^/]*)/?(.*)");

    final Map<String, String> branches = new ConcurrentHashMap<>();
    final Map<Integer, Map<String, Object>> open = new ConcurrentSkipListMap<>();
    final Set<Integer> unlisted = ConcurrentHashMap.newKeySet();
    final List<Map<String, Object>> comments = new CopyOnWriteArrayList<>();
    final Map<String, List<String>> statuses = new ConcurrentHashMap<>();
    final List<Integer> answers = new CopyOnWriteArrayList<>();

    /** The status and headers of every answer, while it is set. */
    volatile Map.Entry<Integer, Map<String, String>> refusal;

    private final HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);

    FakeGitHub() throws IOException {
        server.createContext("/", this::handle);
        server.start();
    }

    String url() {
        return "http://127.0.0.1:" + server.getAddress().getPort();
    }

    /** Only {@code member} may write. */
    void pull(int number, String author, String commit) {
        open.put(
                number,
                Map.of(
                        "number",
                        number,
                        "state",
                        "open",
                        "user",
                        Map.of("login", author),
                        "updated_at",
                        Instant.now().toString(),
                        "head",
                        Map.of("ref", "patch", "sha", commit, "repo", Map.of("full_name", author + "/kernels")),
                        "base",
                        Map.of(
                                "ref",
                                "main",
                                "sha",
                                branches.get("main"),
                                "repo",
                                Map.of("full_name", "lab/kernels"))));
    }

    void comment(int pull, String author, String body) {
        comments.add(new ConcurrentHashMap<>(
                Map.of("id", comments.size(), "pull", pull, "user", Map.of("login", author), "body", body)));
        open.computeIfPresent(pull, (number, old) -> {
            Map<String, Object> touched = new HashMap<>(old);
            touched.put("updated_at", Instant.now().toString());
            return touched;
        });
    }

    List<String> states(String commit) {
        return statuses.getOrDefault(commit, List.of());
    }

    String state(String commit) {
        return states(commit).stream().reduce("", (earlier, later) -> later);
    }

    @Override
    public void close() {
        server.stop(0);
    }

    private void handle(HttpExchange exchange) throws IOException {
        try (exchange) {
            Map.Entry<Integer, Map<String, String>> refused = refusal;
            Object answer = refused == null ? answer(exchange) : null;
            byte[] body =
                    Json.text(answer == null ? Map.of("message", "No") : answer).getBytes(UTF_8);
            String etag = "W/\"" + Arrays.hashCode(body) + "\"";
            int status = answer == null
                    ? 404
                    : etag.equals(exchange.getRequestHeaders().getFirst("If-None-Match")) ? 304 : 200;
            if (refused != null) {
                status = refused.getKey();
                refused.getValue().forEach(exchange.getResponseHeaders()::set);
            }
            answers.add(status);
            exchange.getResponseHeaders().set("ETag", etag);
            exchange.sendResponseHeaders(status, status == 304 ? -1 : body.length);
            exchange.getResponseBody().write(status == 304 ? new byte[0] : body);
        }
    }

    private Object answer(HttpExchange exchange) throws IOException {
        Matcher path = PATH.matcher(exchange.getRequestURI().getPath());
        if (!path.matches()
                || !"Bearer secret-token".equals(exchange.getRequestHeaders().getFirst("Authorization"))) {
            return null;
        }
        String name = path.group(2);
        return switch (exchange.getRequestMethod() + " " + path.group(1)) {
            case "GET branches" ->
                branches.containsKey(name) ? Map.of("commit", Map.of("sha", branches.get(name))) : null;
            case "GET collaborators" -> Map.of("permission", name.equals("member") ? "write" : "read");
            case "GET pulls" ->
                name.isEmpty()
                        ? page(
                                exchange,
                                open.values().stream()
                                        .filter(pull -> !unlisted.contains(pull.get("number")))
                                        .toList())
                        : open.get(Integer.valueOf(name));
            case "GET issues" ->
                page(
                        exchange,
                        comments.stream()
                                .filter(comment ->
                                        comment.get("pull").toString().equals(name))
                                .toList());
            default -> write(exchange, path, JSON.std.mapFrom(exchange.getRequestBody()));
        };
    }

    private Object write(HttpExchange exchange, Matcher path, Map<String, Object> fields) {
        if (path.group(1).equals("statuses")) {
            statuses.computeIfAbsent(path.group(2), commit -> new CopyOnWriteArrayList<>())
                    .add((String) fields.get("state"));
        } else if (exchange.getRequestMethod().equals("PATCH")) {
            comments.get(Integer.parseInt(path.group(3))).put("body", fields.get("body"));
        } else {
            comment(Integer.parseInt(path.group(2)), "member", (String) fields.get("body"));
        }
        return fields;
    }

    private static Object page(HttpExchange exchange, List<Map<String, Object>> items) {
        int page = Integer.parseInt(exchange.getRequestURI().getQuery().replaceFirst(".*per_page=100&page=", ""));
        if (items.size() > 100 * page) {
            exchange.getResponseHeaders().set("Link", "<http://127.0.0.1:1/>; rel=\"next\"");
        }
        return items.stream().skip(100L * (page - 1)).limit(100).toList();
    }
}
