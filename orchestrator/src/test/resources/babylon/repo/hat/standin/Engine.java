package standin;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** Takes CLASS or CLASS#method. */
public class Engine {
    private static int passed;
    private static int failed;
    private static int unsupported;
    private static int imprecise;

    public static void main(String[] args) throws Exception {
        Path jvms = Path.of(System.getenv("MARKS"), "jvms");
        Files.writeString(jvms, args[0] + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        if (!"CHECK_SSA_LOWERING".equals(System.getenv("HAT")) || System.getenv("BABYLON_JDK") == null) {
            throw new IllegalStateException("HAT is not set, or setup.sh was not sourced");
        }
        System.out.println(paint(34, "HAT Engine Testing Framework"));
        System.out.println(paint(34, "Testing Backend: hat.backend.ffi." + System.getProperty("backend")));
        String[] name = args[0].split("#");
        Class<?> type = Class.forName(name[0]);
        String held = "\n" + paint(36, "Class: " + name[0]) + "\n";
        for (Method method : type.getDeclaredMethods()) {
            if (method.isAnnotationPresent(HatTest.class) && (name.length == 1 || name[1].equals(method.getName()))) {
                String start = "Testing: #%-30s%s ".formatted(method.getName(), ".".repeat(21));
                held += paint(34, start) + run(type.getConstructor().newInstance(), method) + "\n";
            }
        }
        System.out.printf(
                "%s%npassed: %d, failed: %d, unsupported: %d, precision-errors: %d%n",
                held, passed, failed, unsupported, imprecise);
    }

    private static String run(Object instance, Method method) throws IllegalAccessException {
        try {
            method.invoke(instance);
            passed++;
            return paint(32, "[ok]");
        } catch (InvocationTargetException e) {
            Throwable cause = e.getCause();
            if (cause instanceof UnsupportedOperationException || cause instanceof ArithmeticException) {
                unsupported += cause instanceof ArithmeticException ? 0 : 1;
                imprecise += cause instanceof ArithmeticException ? 1 : 0;
                return "\033[33m[FAIL][EXPECTED]" + paint(31, " Reason: " + cause.getMessage());
            }
            failed++;
            if (cause instanceof AssertionError) {
                return "\033[31m[fail]" + paint(33, " Reason: " + cause.getMessage());
            }
            cause.printStackTrace();
            return paint(31, "[fail]");
        }
    }

    private static String paint(int colour, String text) {
        return "\033[" + colour + "m" + text + "\033[0m";
    }
}
