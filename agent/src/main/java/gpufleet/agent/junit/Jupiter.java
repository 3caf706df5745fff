package gpufleet.agent.junit;

import java.lang.reflect.Modifier;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.TestTag;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.ClassSource;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.EngineFilter;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Jupiter through the platform's launcher. A method whose cases are made as it runs is listed as {@code name[*]}. */
final class Jupiter implements TestExecutionListener {
    private static final String CASES = "[*]";

    private final Events events;
    private @Nullable TestPlan plan;

    Jupiter(Events events) {
        this.events = events;
    }

    void list(List<Class<?>> classes) {
        TestPlan found = LauncherFactory.create().discover(request(classes).build());
        plan = found;
        for (TestIdentifier engine : found.getRoots()) {
            for (TestIdentifier type : found.getChildren(engine)) {
                for (TestIdentifier test : methodsIn(type)) {
                    events.listed(
                            name(type),
                            name(test),
                            test.getTags().stream().map(TestTag::getName).toList());
                }
            }
        }
    }

    /** To run one case, its whole method runs. */
    void run(List<Class<?>> classes, Set<String> wanted) {
        Set<String> methods = wanted.stream()
                .map(test -> test.replaceFirst("(\\[[\\d*]+])+$", ""))
                .collect(Collectors.toSet());
        PostDiscoveryFilter filter = test -> FilterResult.includedIf(
                method(test.getSource()).map(methods::contains).orElse(true));
        LauncherFactory.create().execute(request(classes).filters(filter).build(), this);
    }

    @Override
    public void testPlanExecutionStarted(TestPlan started) {
        plan = started;
    }

    @Override
    public void executionStarted(TestIdentifier test) {
        if (test.isTest()) {
            events.start(name(test));
        }
    }

    @Override
    public void executionSkipped(TestIdentifier test, String reason) {
        boolean isMethod = test.isTest() || method(test.getSource()).isPresent();
        for (TestIdentifier skipped : isMethod ? List.of(test) : methodsIn(test)) {
            events.result(name(skipped), "skipped", reason, null);
        }
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        Throwable thrown = result.getThrowable().orElse(null);
        if (result.getStatus() == TestExecutionResult.Status.FAILED) {
            events.result(name(test), "failed", String.valueOf(thrown), thrown);
        } else if (result.getStatus() == TestExecutionResult.Status.ABORTED) {
            executionSkipped(test, thrown == null ? "" : String.valueOf(thrown.getMessage()));
        } else if (test.isTest()) {
            events.result(name(test), "passed", "", null);
        } else if (name(test).endsWith(CASES)
                && plan != null
                && plan.getChildren(test).isEmpty()) {
            events.result(name(test), "skipped", "it made no cases", null);
        }
    }

    private static LauncherDiscoveryRequestBuilder request(List<Class<?>> classes) {
        return LauncherDiscoveryRequestBuilder.request()
                .filters(EngineFilter.includeEngines("junit-jupiter"))
                .selectors(classes.stream()
                        .filter(type -> !type.isAnonymousClass() && !Modifier.isAbstract(type.getModifiers()))
                        .map(DiscoverySelectors::selectClass)
                        .toList());
    }

    private List<TestIdentifier> methodsIn(TestIdentifier container) {
        return plan == null
                ? List.of()
                : plan.getDescendants(container).stream()
                        .filter(test -> method(test.getSource()).isPresent())
                        .toList();
    }

    /** A case is named by its place in its method, as in {@code even(int)[2]}: display names need not differ. */
    private String name(TestIdentifier test) {
        String place = test.getUniqueId().replaceFirst("(?s).*:#(\\d+)]$|.*", "$1");
        Optional<TestIdentifier> parent = plan == null ? Optional.empty() : plan.getParent(test);
        if (!place.isEmpty() && parent.isPresent()) {
            return name(parent.get()).replace(CASES, "") + "[" + place + "]";
        }
        return method(test.getSource())
                .map(method -> test.isTest() ? method : method + CASES)
                .or(() -> test.getSource()
                        .filter(ClassSource.class::isInstance)
                        .map(s -> ((ClassSource) s).getClassName()))
                .orElse(test.getDisplayName());
    }

    private static Optional<String> method(Optional<TestSource> source) {
        return source.filter(MethodSource.class::isInstance)
                .map(MethodSource.class::cast)
                .map(method -> {
                    String types =
                            String.valueOf(method.getMethodParameterTypes()).replaceAll("(\\w+\\.)+", "");
                    return method.getClassName() + "#" + method.getMethodName()
                            + (types.isEmpty() ? "" : "(" + types + ")");
                });
    }
}
