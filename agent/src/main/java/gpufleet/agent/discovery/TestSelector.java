package gpufleet.agent.discovery;

import gpufleet.agent.gpu.ResourceRequest;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.JournalEvent.SuiteTotals;
import gpufleet.agent.protocol.Recipe.Needs;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.ShardAssignment;
import gpufleet.agent.protocol.TestFilter;
import gpufleet.agent.protocol.TestFilter.Selector;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.agent.protocol.TestUnit;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.schedule.WorkItem;
import gpufleet.agent.util.Hashes;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The part of one suite on one backend that a job's filter takes, as work to do. */
final class TestSelector {
    private final ListedSuite listed;
    private final TestFilter filter;
    private final Runner runner;
    private final LabelResolver labels;
    private final Set<String> listedAnywhere;
    private final Predicate<String> disabled;
    private final List<TestPattern> asked;
    private final @Nullable List<TestPattern> affected;
    private final @Nullable Map<String, List<Selector>> failedByUnit;

    private final List<TestUnit> units = new ArrayList<>();
    private final List<WorkItem> work = new ArrayList<>();
    private final Set<String> matched = new LinkedHashSet<>();
    private final @Nullable ShardAssignment assignment;
    private final Set<String> done;
    private final boolean splittable;
    private int excludedUnits;
    private int totalTests;
    private long digest;

    /** @param listedAnywhere the names in all of the job's suites */
    TestSelector(ListedSuite listed, Set<String> listedAnywhere) {
        Job job = listed.target().job();
        Suite suite = listed.target().suite();
        String backend = listed.target().backend().name();
        this.listed = listed;
        this.filter = job.filter();
        this.assignment = job.shardAssignments().get(Job.key(backend, suite.name()));
        this.done = assignment == null ? Set.of() : Set.copyOf(assignment.done());
        this.splittable = suite.isSplittable();
        this.runner = listed.runner();
        this.labels = new LabelResolver(
                suite, runner, listedAnywhere, listed.target().backend().needs() != Needs.NONE);
        this.listedAnywhere = listedAnywhere;
        this.disabled = listed.expectations()::isDisabled;
        this.asked = TestPattern.compileAmong(listedAnywhere, filter.tests());
        List<String> changed = filter.affected();
        this.affected = changed == null || changed.contains(suite.name())
                ? null
                : TestPattern.compileAmong(listedAnywhere, changed);
        matched.addAll(changed != null && affected == null ? List.of(suite.name()) : List.of());
        List<Selector> parts = filter.selectors() == null
                ? null
                : filter.selectors().stream()
                        .filter(p -> p.backend().equals(backend) && p.suite().equals(suite.name()))
                        .toList();
        this.failedByUnit = parts == null || parts.stream().anyMatch(part -> part.unit() == null)
                ? null
                : parts.stream().collect(Collectors.groupingBy(part -> Objects.requireNonNull(part.unit())));
    }

    SelectedSuite select() {
        listed.units().forEach(this::add);
        SuiteTarget target = listed.target();
        Suite suite = target.suite();
        ResourceRequest usual =
                new ResourceRequest(suite.gpus(), Math.max(0, suite.gpuMemory()), false, Set.of(), Duration.ZERO);
        int slots = Math.max(
                1, target.inventory().slots(usual, target.job().machine().concurrency(suite)));
        SuiteTotals totals = assignment == null ? null : new SuiteTotals(totalTests, digest, slots);
        return new SelectedSuite(
                listed,
                new JournalEvent.Listed(
                        target.backend().name(),
                        suite.name(),
                        units,
                        List.copyOf(matched),
                        excludedUnits,
                        listed.problem(),
                        listed.log(),
                        totals),
                work);
    }

    private void add(TestUnit unit) {
        List<Selector> failed = failedByUnit == null ? null : failedByUnit.getOrDefault(unit.name(), List.of());
        Set<String> failedTests = failed == null || failed.stream().anyMatch(part -> part.test() == null)
                ? null
                : failed.stream()
                        .map(part -> Objects.requireNonNull(part.test()))
                        .collect(Collectors.toSet());
        List<String> chosen = unit.names().stream()
                .filter(name -> unit.tests().isEmpty()
                        ? !List.of().equals(failed)
                        : failedTests == null || failedAgain(failedTests, name))
                .filter(name -> isChosen(unit, name))
                .toList();
        if (chosen.isEmpty()) {
            excludedUnits++;
            searchDynamicUnit(unit, failed == null && isInShard(unit, unit.name()));
        } else {
            addWork(unit, inShard(unit, chosen), failedTests);
        }
    }

    private List<String> inShard(TestUnit unit, List<String> chosen) {
        if (assignment == null) {
            return chosen;
        }
        for (String name : chosen) {
            totalTests++;
            digest += Hashes.of(name, 0);
        }
        return chosen.stream().filter(name -> isInShard(unit, name)).toList();
    }

    private boolean isInShard(TestUnit unit, String name) {
        return assignment == null
                || (!done.contains(name)
                        && assignment.contains(
                                unit.name(), splittable && !unit.tests().isEmpty() ? name : null));
    }

    private void addWork(TestUnit unit, List<String> chosen, @Nullable Set<String> failedTests) {
        if (chosen.isEmpty()) {
            return;
        }
        if (unit.tests().isEmpty()) {
            units.add(unit);
            if (!disabled.test(unit.name())) {
                List<Batch> batches = failedTests == null
                        ? List.of(Batch.of(unit))
                        : runner.select(Batch.of(unit), List.copyOf(failedTests));
                batches.forEach(batch -> work.add(new WorkItem(unit.name(), batch, labels.request(unit.name()))));
            }
        } else {
            units.add(new TestUnit(unit.name(), chosen));
            groupByRequest(unit, chosen.stream().filter(disabled.negate()).toList());
        }
    }

    private static boolean failedAgain(Set<String> failed, String name) {
        return failed.contains(name)
                || (name.endsWith("[*]")
                        && failed.stream().map(TestUnit::parameterizedName).anyMatch(name::equals));
    }

    private boolean isChosen(TestUnit unit, String name) {
        List<String> own = labels.of(name);
        List<String> byName = matching(asked, unit, name);
        List<String> byChange = affected == null ? List.of() : matching(affected, unit, name);
        List<String> byLabel = filter.labels().stream()
                .filter(glob -> own.stream().anyMatch(label -> TestPattern.globMatches(glob, label)))
                .toList();
        matched.addAll(byChange);
        // Naming a nightly test, or its label, is asking for it.
        boolean nightlyOnly = own.stream()
                .filter(labels::nightlyOnly)
                .anyMatch(label -> byLabel.stream().noneMatch(glob -> TestPattern.globMatches(glob, label)));
        boolean allowed = !nightlyOnly
                || filter.nightly()
                || filter.selectors() != null
                || filter.tests().contains(name);
        boolean chosen = allowed
                && asked.isEmpty() == byName.isEmpty()
                && filter.labels().isEmpty() == byLabel.isEmpty()
                && (affected == null || !byChange.isEmpty());
        if (chosen) {
            matched.addAll(byName);
            matched.addAll(byLabel);
        }
        return chosen;
    }

    private static List<String> matching(List<TestPattern> patterns, TestUnit unit, String name) {
        return patterns.stream()
                .filter(pattern -> pattern.matches(name)
                        || pattern.text().equals(unit.name())
                        || TestUnit.parameterizedName(pattern.text()).equals(name))
                .map(TestPattern::text)
                .toList();
    }

    /** A test that no list shows may be in a dynamic unit, which is then run to see. It owes no result. */
    private void searchDynamicUnit(TestUnit unit, boolean allowed) {
        boolean plain = allowed && unit.tests().isEmpty() && filter.labels().isEmpty() && !disabled.test(unit.name());
        List<String> sought = (asked.isEmpty() && affected != null ? affected : asked)
                .stream()
                        .filter(pattern ->
                                plain && !listedAnywhere.contains(pattern.text()) && runner.mayContain(unit, pattern))
                        .map(TestPattern::text)
                        .toList();
        boolean nightlyOnly = labels.of(unit.name()).stream().anyMatch(labels::nightlyOnly) && !filter.nightly();
        if (!sought.isEmpty() && !nightlyOnly) {
            runner.select(Batch.of(unit), sought)
                    .forEach(b -> work.add(new WorkItem(unit.name(), b, labels.request(unit.name()))));
        }
    }

    /** Tests that need different things cannot share a process. */
    private void groupByRequest(TestUnit unit, List<String> tests) {
        Map<ResourceRequest, List<String>> groups =
                tests.stream().collect(Collectors.groupingBy(labels::request, LinkedHashMap::new, Collectors.toList()));
        groups.forEach((request, group) -> {
            Batch whole = Batch.of(unit);
            List<Batch> batches = group.equals(unit.tests()) ? List.of(whole) : runner.select(whole, group);
            batches.forEach(batch -> work.add(new WorkItem(unit.name(), batch, request)));
        });
    }
}
