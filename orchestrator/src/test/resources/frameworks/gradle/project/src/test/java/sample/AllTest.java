package sample;

import static org.junit.jupiter.api.Assertions.*;

import java.nio.file.*;
import org.junit.jupiter.api.*;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@TestMethodOrder(MethodOrderer.MethodName.class)
class AllTest {
    private static final boolean TROUBLE = System.getenv("TROUBLE") != null;

    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void cases(int number) {}

    @Test
    void crashes() throws Exception {
        if (TROUBLE) {
            // Gradle sends its events from another thread, and loses those that a crash overtakes.
            Thread.sleep(2000);
            Runtime.getRuntime().halt(134);
        }
    }

    @Test
    void expected() {
        assertThrows(ArithmeticException.class, () -> Math.floorDiv(1, 0));
    }

    @Test
    void fails() {
        fail("wrong sum");
    }

    @Test
    void hangs() throws Exception {
        if (TROUBLE) Thread.sleep(1_000_000);
    }

    @Test
    @DisplayName("a name * that cannot be chosen")
    void odd$name() {}

    @Test
    void passes() throws Exception {
        Files.writeString(Path.of(System.getenv("MARKS"), "ran"), "ran\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    }

    @Test
    void skips() {
        Assumptions.assumeTrue(false, "no device");
    }
}
