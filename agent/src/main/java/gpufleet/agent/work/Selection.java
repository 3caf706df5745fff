package gpufleet.agent.work;

import gpufleet.agent.gpu.Demand;
import gpufleet.agent.protocol.Choice;
import gpufleet.agent.protocol.Choice.Part;
import gpufleet.agent.protocol.Event.Whole;
import gpufleet.agent.protocol.Hashes;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Recipe.Needs;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.Share;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.agent.protocol.Unit;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.Runner;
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

/** The part of one suite on one backend that a job's choice takes, as work to do. */
final class Selection {
    private final Choice choice;
    private final Runner runner;
    private final Labels labels;
    private final Set<String> listedAnywhere;
    private final Predicate<String> disabled;
    private final List<TestPattern> asked;
    private final @Nullable List<TestPattern> affected;
    private final @Nullable Map<String, List<Part>> failedByUnit;

    private final List<Unit> units = new ArrayList<>();
    private final List<Work> work = new ArrayList<>();
    private final Set<String> matched = new LinkedHashSet<>();
    private final @Nullable Share share;
    private final Set<String> done;
    private final boolean divisible;
    private int leftOut;
    private int inWhole;
    private long digest;

    /** @param listedAnywhere the names in all of the job's suites */
    Selection(
            Job job,
            Suite suite,
            String backend,
            Runner runner,
            Set<String> listedAnywhere,
            Predicate<String> disabled) {
        this.choice = job.choice();
        this.share = job.shares().get(Job.key(backend, suite.name()));
        this.done = share == null ? Set.of() : Set.copyOf(share.done());
        this.divisible = suite.divisible();
        this.runner = runner;
        this.labels = new Labels(
                suite,
                runner,
                listedAnywhere,
                job.recipe().backends().stream()
                        .anyMatch(each -> each.name().equals(backend) && each.needs() != Needs.NONE));
        this.listedAnywhere = listedAnywhere;
        this.disabled = disabled;
        this.asked = TestPattern.among(listedAnywhere, choice.tests());
        List<String> changed = choice.affected();
        this.affected =
                changed == null || changed.contains(suite.name()) ? null : TestPattern.among(listedAnywhere, changed);
        matched.addAll(changed != null && affected == null ? List.of(suite.name()) : List.of());
        List<Part> parts = choice.only() == null
                ? null
                : choice.only().stream()
                        .filter(p -> p.backend().equals(backend) && p.suite().equals(suite.name()))
                        .toList();
        this.failedByUnit = parts == null || parts.stream().anyMatch(part -> part.unit() == null)
                ? null
                : parts.stream().collect(Collectors.groupingBy(part -> Objects.requireNonNull(part.unit())));
    }

    /** What must have results, disabled tests included. */
    List<Unit> units() {
        return units;
    }

    List<Work> work() {
        return work;
    }

    /** The patterns and labels that chose something. */
    List<String> matched() {
        return List.copyOf(matched);
    }

    int leftOut() {
        return leftOut;
    }

    /** Null unless the suite is split over a pool. */
    @Nullable
    Whole whole(int lanes) {
        return share == null ? null : new Whole(inWhole, digest, lanes);
    }

    void consider(Unit unit) {
        List<Part> failed = failedByUnit == null ? null : failedByUnit.getOrDefault(unit.name(), List.of());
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
            leftOut++;
            search(unit, failed == null && isOurs(unit, unit.name()));
        } else {
            take(unit, ours(unit, chosen), failedTests);
        }
    }

    private List<String> ours(Unit unit, List<String> chosen) {
        if (share == null) {
            return chosen;
        }
        for (String name : chosen) {
            inWhole++;
            digest += Hashes.of(name, 0);
        }
        return chosen.stream().filter(name -> isOurs(unit, name)).toList();
    }

    private boolean isOurs(Unit unit, String name) {
        return share == null
                || (!done.contains(name)
                        && share.holds(unit.name(), divisible && !unit.tests().isEmpty() ? name : null));
    }

    private void take(Unit unit, List<String> chosen, @Nullable Set<String> failedTests) {
        if (chosen.isEmpty()) {
            return;
        }
        if (unit.tests().isEmpty()) {
            units.add(unit);
            if (!disabled.test(unit.name())) {
                List<Batch> batches = failedTests == null
                        ? List.of(Batch.of(unit))
                        : runner.select(Batch.of(unit), List.copyOf(failedTests));
                batches.forEach(batch -> work.add(new Work(unit.name(), batch, labels.demand(unit.name()))));
            }
        } else {
            units.add(new Unit(unit.name(), chosen));
            plan(unit, chosen.stream().filter(disabled.negate()).toList());
        }
    }

    private static boolean failedAgain(Set<String> failed, String name) {
        return failed.contains(name)
                || (name.endsWith("[*]") && failed.stream().map(Unit::family).anyMatch(name::equals));
    }

    private boolean isChosen(Unit unit, String name) {
        List<String> own = labels.of(name);
        List<String> byName = hits(asked, unit, name);
        List<String> byChange = affected == null ? List.of() : hits(affected, unit, name);
        List<String> byLabel = choice.labels().stream()
                .filter(glob -> own.stream().anyMatch(label -> TestPattern.globMatches(glob, label)))
                .toList();
        matched.addAll(byChange);
        // Naming a nightly test, or its label, is asking for it.
        boolean held = own.stream()
                .filter(labels::nightlyOnly)
                .anyMatch(label -> byLabel.stream().noneMatch(glob -> TestPattern.globMatches(glob, label)));
        boolean allowed = !held
                || choice.nightly()
                || choice.only() != null
                || choice.tests().contains(name);
        boolean chosen = allowed
                && asked.isEmpty() == byName.isEmpty()
                && choice.labels().isEmpty() == byLabel.isEmpty()
                && (affected == null || !byChange.isEmpty());
        if (chosen) {
            matched.addAll(byName);
            matched.addAll(byLabel);
        }
        return chosen;
    }

    private static List<String> hits(List<TestPattern> patterns, Unit unit, String name) {
        return patterns.stream()
                .filter(pattern -> pattern.matches(name)
                        || pattern.text().equals(unit.name())
                        || Unit.family(pattern.text()).equals(name))
                .map(TestPattern::text)
                .toList();
    }

    /** A test that no list shows may be in an open unit, which is then run to see. It owes no result. */
    private void search(Unit unit, boolean allowed) {
        boolean plain = allowed && unit.tests().isEmpty() && choice.labels().isEmpty() && !disabled.test(unit.name());
        List<String> sought = (asked.isEmpty() && affected != null ? affected : asked)
                .stream()
                        .filter(pattern ->
                                plain && !listedAnywhere.contains(pattern.text()) && runner.mayHold(unit, pattern))
                        .map(TestPattern::text)
                        .toList();
        boolean held = labels.of(unit.name()).stream().anyMatch(labels::nightlyOnly) && !choice.nightly();
        if (!sought.isEmpty() && !held) {
            runner.select(Batch.of(unit), sought)
                    .forEach(b -> work.add(new Work(unit.name(), b, labels.demand(unit.name()))));
        }
    }

    /** Tests that need different things cannot share a process. */
    private void plan(Unit unit, List<String> tests) {
        Map<Demand, List<String>> groups =
                tests.stream().collect(Collectors.groupingBy(labels::demand, LinkedHashMap::new, Collectors.toList()));
        groups.forEach((demand, group) -> {
            Batch whole = Batch.of(unit);
            List<Batch> batches = group.equals(unit.tests()) ? List.of(whole) : runner.select(whole, group);
            batches.forEach(batch -> work.add(new Work(unit.name(), batch, demand)));
        });
    }
}
