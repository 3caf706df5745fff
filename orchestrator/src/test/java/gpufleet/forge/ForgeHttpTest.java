package gpufleet.forge;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.http.HttpHeaders;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ForgeHttpTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
    403 | Retry-After=90                                     |                                     | 90
    503 | Retry-After=Thu, 01 Jan 1970 00:20:00 GMT          |                                     | 200
    429 | X-RateLimit-Remaining=0;X-RateLimit-Reset=1300     |                                     | 300
    403 | X-RateLimit-Remaining=9;X-RateLimit-Reset=1300     | You exceeded a secondary Rate Limit | 60
    429 | Retry-After=soon                                   |                                     | 60
    403 | X-RateLimit-Remaining=9;X-RateLimit-Reset=1300     | Resource not accessible             |
    """)
    void aRateLimitSaysHowLongToWait(int status, String headers, String body, Long seconds) {
        Map<String, List<String>> fields = Stream.of(headers.split(";"))
                .map(header -> header.split("="))
                .collect(Collectors.toMap(header -> header[0], header -> List.of(header[1])));
        assertThat(ForgeHttp.retryAfter(
                        status,
                        HttpHeaders.of(fields, (name, value) -> true),
                        String.valueOf(body),
                        Instant.ofEpochSecond(1000)))
                .isEqualTo(seconds == null ? null : Duration.ofSeconds(seconds));
    }
}
