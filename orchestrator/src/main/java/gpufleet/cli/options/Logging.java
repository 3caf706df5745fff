package gpufleet.cli.options;

import static java.nio.charset.StandardCharsets.UTF_8;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.spi.Configurator;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.ThrowableProxyUtil;
import ch.qos.logback.core.Appender;
import ch.qos.logback.core.ConsoleAppender;
import ch.qos.logback.core.FileAppender;
import ch.qos.logback.core.LayoutBase;
import ch.qos.logback.core.OutputStreamAppender;
import ch.qos.logback.core.encoder.LayoutWrappingEncoder;
import ch.qos.logback.core.spi.ContextAwareBase;
import gpufleet.util.Text;
import java.nio.file.Path;
import java.util.Optional;
import org.slf4j.LoggerFactory;

/** The controller's own log. It is set up in code, since reading Logback's XML and patterns slows every start. */
public final class Logging extends ContextAwareBase implements Configurator {

    @Override
    public ExecutionStatus configure(LoggerContext context) {
        context.getLogger(Logger.ROOT_LOGGER_NAME).setLevel(Level.WARN);
        context.getLogger("gpufleet").setLevel(Level.DEBUG);
        return ExecutionStatus.DO_NOT_INVOKE_NEXT_IF_ANY;
    }

    public static void toFile(Path file) {
        FileAppender<ILoggingEvent> appender = new FileAppender<>();
        appender.setFile(file.toString());
        add(appender, "file");
    }

    /** With each step of the SSH handshake. */
    static void toStandardError() {
        ConsoleAppender<ILoggingEvent> appender = new ConsoleAppender<>();
        appender.setTarget("System.err");
        add(appender, "console").getLogger("com.jcraft.jsch").setLevel(Level.DEBUG);
    }

    private static LoggerContext add(OutputStreamAppender<ILoggingEvent> appender, String name) {
        LoggerContext context = (LoggerContext) LoggerFactory.getILoggerFactory();
        LayoutWrappingEncoder<ILoggingEvent> encoder = new LayoutWrappingEncoder<>();
        encoder.setCharset(UTF_8);
        encoder.setLayout(new LayoutBase<>() {
            @Override
            public String doLayout(ILoggingEvent event) {
                return Text.sanitize(event.getInstant() + " " + event.getLevel() + " " + event.getFormattedMessage()
                        + "\n" + ThrowableProxyUtil.asString(event.getThrowableProxy()));
            }
        });
        Optional.ofNullable(context.getLogger(Logger.ROOT_LOGGER_NAME).getAppender(name))
                .ifPresent(Appender::stop);
        context.getLogger(Logger.ROOT_LOGGER_NAME).detachAppender(name);
        appender.setName(name);
        appender.setContext(context);
        appender.setEncoder(encoder);
        appender.start();
        context.getLogger(Logger.ROOT_LOGGER_NAME).addAppender(appender);
        return context;
    }
}
