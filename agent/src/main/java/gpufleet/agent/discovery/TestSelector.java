package gpufleet.agent.discovery;

import gpufleet.agent.gpu.ResourceRequest;
import gpufleet.agent.pattern.TestPattern;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.JournalEvent.SuiteTotals;
import gpufleet.agent.protocol.Recipe.Needs;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.SplitConstraints;
import gpufleet.agent.protocol.TestFilter;
import gpufleet.agent.protocol.TestUnit;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.schedule.WorkItem;
import gpufleet.agent.shard.ShardAssignment;
import gpufleet.agent.util.Hashes;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The part of one suite on one backend that a job's filter takes, as work to do. */
final class TestSelector {
    private static final int MAX_NAMES_TO_CORRECT = 5;

    private final ListedSuite listed;
    private final TestFilter filter;
    private final Runner runner;
    private final LabelResolver labels;
    private final AskedNames names;
    private final Predicate<String> disabled;
    private final List<TestPattern> asked;
    private final @Nullable List<TestPattern> affected;
    private final RerunFilter rerun;

    /** A failure would have to be confirmed in the whole unit anyway. */
    private final Set<String> failingUnits;

    private final List<String> leftForNight = new ArrayList<>();

    private final List<TestUnit> units = new ArrayList<>();
    private final List<WorkItem> work = new ArrayList<>();
    private final Set<String> matched = new LinkedHashSet<>();
    private final @Nullable ShardAssignment assignment;
    private final Set<String> done;
    private final Set<String> taken;
    private final List<String> searches = new ArrayList<>();
    private final boolean splittable;
    private int excludedUnits;
    private int totalTests;
    private long digest;

    /** @param taken names that count as the shard's, whatever the assignment says */
    TestSelector(ListedSuite listed, AskedNames names, @Nullable ShardAssignment assignment, Set<String> taken) {
        Job job = listed.target().job();
        Suite suite = listed.target().suite();
        this.listed = listed;
        this.taken = taken;
        this.filter = job.filter();
        this.assignment = assignment;
        this.done = assignment == null ? Set.of() : Set.copyOf(assignment.done());
        this.splittable = suite.isSplittable();
        this.runner = listed.runner();
        this.labels = new LabelResolver(
                suite, runner, names.exact(), listed.target().backend().needs() != Needs.NONE);
        this.names = names;
        this.disabled = listed.expectations()::isDisabled;
        this.asked = names.compile(filter.tests());
        List<String> changed = filter.affected();
        this.affected = changed == null || changed.contains(suite.name())
                ? null
                : TestPattern.compileAmong(names.exact(), changed);
        matched.addAll(changed != null && affected == null ? List.of(suite.name()) : List.of());
        this.rerun = new RerunFilter(listed.target());
        this.failingUnits =
                Set.copyOf(SplitConstraints.of(listed.target().timings()).failing());
    }

    SelectedSuite select() {
        for (TestUnit unit : listed.units()) {
            if (taken.isEmpty() || unit.names().stream().anyMatch(taken::contains)) {
                add(unit);
            }
        }
        SuiteTarget target = listed.target();
        Suite suite = target.suite();
        int slots = Math.max(
                1,
                target.inventory()
                        .slots(target.usualRequest(), target.job().machine().concurrency(suite)));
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
                        totals,
                        unmatched(),
                        leftForNight.isEmpty() ? null : leftForNight,
                        assignment == null ? null : searches),
                work,
                names);
    }

    private JournalEvent.@Nullable Unmatched unmatched() {
        boolean hasUnknownTests = (filter.isNarrowing() || excludedUnits > 0)
                && listed.units().stream().anyMatch(unit -> unit.tests().isEmpty());
        JournalEvent.Unmatched unmatched = listed.expectations()
                .unmatched(hasUnknownTests ? null : listed.units(), rerun.unlisted(listed.units()));
        Map<String, List<String>> nearest = new LinkedHashMap<>();
        filter.tests().stream()
                .filter(text -> taken.isEmpty()
                        && !matched.contains(text)
                        && !names.exact().contains(text))
                .limit(MAX_NAMES_TO_CORRECT)
                .forEach(text -> nearest.put(text, AskedNames.nearest(text, listed)));
        nearest.values().removeIf(List::isEmpty);
        return listed.problem() != null || (unmatched.isEmpty() && nearest.isEmpty())
                ? null
                : unmatched.withNearest(nearest.isEmpty() ? null : nearest);
    }

    private void add(TestUnit unit) {
        List<String> wanted =
                unit.names().stream().filter(name -> isChosen(unit, name)).toList();
        List<String> chosen =
                wanted.stream().filter(name -> rerun.takes(unit, name)).toList();
        if (chosen.isEmpty()) {
            excludedUnits++;
            searchDynamicUnit(unit, rerun.takesAll() && isInShard(unit, unit.name()));
        } else if (unit.tests().isEmpty()) {
            addDynamicUnit(unit, inShard(unit, chosen));
        } else {
            addListedUnit(unit, wanted, inShard(unit, listed.mustStayWhole(unit.name()) ? wanted : chosen));
        }
    }

    private boolean staysWhole(TestUnit unit) {
        return listed.target().needsOneProcess()
                || failingUnits.contains(unit.name())
                || listed.mustStayWhole(unit.name());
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
                || taken.contains(name)
                || (!done.contains(name)
                        && assignment.contains(
                                unit.name(), splittable && !unit.tests().isEmpty() && !staysWhole(unit) ? name : null));
    }

    private void addDynamicUnit(TestUnit unit, List<String> chosen) {
        if (chosen.isEmpty()) {
            return;
        }
        units.add(unit);
        WorkItem whole = new WorkItem(unit.name(), Batch.of(unit), labels.request(unit));
        if (!disabled.test(unit.name())) {
            work.addAll(
                    rerun.takesWhole(unit)
                            ? List.of(whole)
                            : runner.select(whole.batch(), rerun.testsOf(unit)).stream()
                                    .map(whole::withBatch)
                                    .toList());
        }
    }

    /**
     * @param wanted what the user's own filters take of it
     * @param chosen the part of that which this job runs
     */
    private void addListedUnit(TestUnit unit, List<String> wanted, List<String> chosen) {
        if (chosen.isEmpty()) {
            return;
        }
        units.add(new TestUnit(unit.name(), chosen));
        Map<String, ResourceRequest> requests = new LinkedHashMap<>();
        wanted.stream().filter(disabled.negate()).forEach(test -> requests.put(test, labels.request(test)));
        WorkItem.Unsplit unsplit = unsplit(unit, requests, chosen.size() < wanted.size());
        Set<String> together =
                unsplit == null ? Set.of() : Set.copyOf(unsplit.batch().tests());
        // Tests that need different things do not share a process, unless they must.
        Map<ResourceRequest, List<String>> groups = chosen.stream()
                .filter(requests::containsKey)
                .collect(Collectors.groupingBy(
                        test -> unsplit != null && unsplit.required() && together.contains(test)
                                ? unsplit.request()
                                : Objects.requireNonNull(requests.get(test)),
                        LinkedHashMap::new,
                        Collectors.toList()));
        groups.forEach((request, group) -> batches(unit, group)
                .forEach(batch -> work.add(
                        new WorkItem(unit.name(), batch, request, together.contains(group.get(0)) ? unsplit : null))));
    }

    /** Null if nothing splits it here. A test with metrics always runs alone, and one that does not fit never runs. */
    private WorkItem.@Nullable Unsplit unsplit(
            TestUnit unit, Map<String, ResourceRequest> requests, boolean isPartial) {
        boolean required = runner.supportsBatching() && staysWhole(unit);
        if (!required
                && !isPartial
                && (requests.size() == 1 || Set.copyOf(requests.values()).size() == 1)) {
            return null;
        }
        Map<String, ResourceRequest> joined = new LinkedHashMap<>(requests);
        joined.values()
                .removeIf(request ->
                        request.isMeasured() || listed.target().inventory().slots(request, 1) == 0);
        return joined.values().stream()
                .distinct()
                .reduce(ResourceRequest::and)
                .map(request -> new WorkItem.Unsplit(
                        batches(unit, List.copyOf(joined.keySet())).get(0), request, required))
                .orElse(null);
    }

    private List<Batch> batches(TestUnit unit, List<String> tests) {
        return tests.equals(unit.tests()) ? List.of(Batch.of(unit)) : runner.select(Batch.of(unit), tests);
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
                || (filter.selectors() != null && rerun.takes(unit, name))
                || filter.tests().contains(name);
        if (!allowed && !filter.isNarrowing()) {
            leftForNight.addAll(unit.tests().isEmpty() ? List.of(name, TestUnit.remainder(name)) : List.of(name));
        }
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
                        || (!unit.tests().isEmpty() && pattern.text().startsWith(name + "#"))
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
                                plain && !names.exact().contains(pattern.text()) && runner.mayContain(unit, pattern))
                        .map(TestPattern::text)
                        .flatMap(text -> names.bare().contains(text) && Character.isLowerCase(text.charAt(0))
                                ? Stream.of(text, "*#" + text)
                                : Stream.of(text))
                        .toList();
        boolean nightlyOnly = labels.of(unit.name()).stream().anyMatch(labels::nightlyOnly) && !filter.nightly();
        if (!sought.isEmpty() && !nightlyOnly) {
            searches.add(unit.name());
            runner.select(Batch.of(unit), sought)
                    .forEach(b -> work.add(new WorkItem(unit.name(), b, labels.request(unit))));
        }
    }
}
