package gpufleet.agent.json;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;

/**
 * The names under which a record's components or an enum's constants are stored. They are part of a released format, so
 * they stay when the Java names change.
 */
@Retention(RetentionPolicy.RUNTIME)
public @interface StoredNames {
    /** A word for each member: its stored name, as {@code javaName=stored} if the two differ. Constants are in lower case. */
    String value();

    /** For an event, the key of its line in the journal. */
    String event() default "";
}
