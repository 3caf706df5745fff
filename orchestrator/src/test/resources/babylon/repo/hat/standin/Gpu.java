package standin;

import java.lang.reflect.Field;
import sun.misc.Unsafe;

/** What native code does to a test. */
public class Gpu {
    private static int leaks;

    public static void print() {
        System.out.print("clBuildProgram: no newline here");
    }

    /** The second call in one JVM crashes it. */
    public static void leak() {
        if (++leaks == 2) {
            segfault();
        }
    }

    public static void segfault() {
        try {
            Field field = Unsafe.class.getDeclaredField("theUnsafe");
            field.setAccessible(true);
            ((Unsafe) field.get(null)).putAddress(0, 0);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }
}
