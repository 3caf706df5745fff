package gpufleet.generated;

import gpufleet.agent.protocol.Outcome;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalInt;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * A small project of two commits whose right answers are known. Its seed decides all of it.
 *
 * @param slow whether its tests take long enough for their units to be split
 * @param commits the tests of each, in their declared order
 */
record Project(
        long seed, Framework framework, int retries, int jobs, boolean pool, boolean slow, List<List<Case>> commits) {
    private static final List<String> ODD_TEXTS = List.of(
            "", "", "a b", "größe", "it's", "x*y?", "<T, 4>", "a::b", "$HOME", "a-b:c", "(1)", "q\"q", "#1", "[2", "日本",
            "a\\b", "50%");

    private static final List<Behaviour> TROUBLE = List.of(
            Behaviour.FAIL,
            Behaviour.FAIL,
            Behaviour.CRASH,
            Behaviour.QUIT,
            Behaviour.FLAKY,
            Behaviour.FLAKY,
            Behaviour.LEAK);

    /**
     * @param id part of its name, and of no other test's
     * @param odd text for its name, where the framework allows that
     * @param known whether the recipe calls it a known failure
     */
    record Case(int unit, String id, String odd, Behaviour behaviour, boolean known) {
        Case with(Behaviour other, boolean isKnown) {
            return new Case(unit, id, odd, other, isKnown);
        }
    }

    static Project of(long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        Framework framework = Framework.forSeed(seed);
        // Tests that are processes of their own can depend on their order only one at a time, on one server.
        boolean serial = !framework.sharesProcess() && random.nextInt(4) == 0;
        List<Case> first = new ArrayList<>();
        for (int unit = 0, units = random.nextInt(2, 5); unit < units; unit++) {
            boolean ordered = (serial || framework.sharesProcess()) && random.nextInt(4) == 0;
            for (Behaviour behaviour : ordered ? orderedUnit(random) : plainUnit(random, unit)) {
                first.add(new Case(unit, "t%02dx".formatted(first.size()), pick(random, ODD_TEXTS), behaviour, false));
            }
        }
        addTrouble(random, framework, first);
        List<Case> second = new ArrayList<>(first);
        change(random, framework, first, second);
        return new Project(
                seed,
                framework,
                random.nextInt(3),
                serial ? 1 : random.nextInt(1, 4),
                !serial && random.nextInt(4) == 0,
                framework.sharesProcess() && random.nextInt(3) == 0,
                List.of(first, second));
    }

    List<Case> tests(int commit) {
        return commits.get(commit - 1);
    }

    Outcome outcome(Case test, int commit) {
        Outcome outcome = test.behaviour().outcome(commit, retries);
        return test.known() && outcome.isFailure() ? Outcome.XFAIL : outcome;
    }

    boolean isGreen(int commit) {
        return tests(commit).stream()
                .noneMatch(test -> outcome(test, commit).isFailure() || test.behaviour() == Behaviour.LEAK);
    }

    private static List<Behaviour> plainUnit(SplittableRandom random, int unit) {
        return IntStream.range(0, random.nextInt(unit == 0 ? 4 : 1, 7))
                .mapToObj(i -> i > 3 && random.nextBoolean() ? Behaviour.SKIP : Behaviour.PASS)
                .toList();
    }

    private static List<Behaviour> orderedUnit(SplittableRandom random) {
        return List.of(
                Behaviour.SETS_STATE,
                Behaviour.PASS,
                Behaviour.NEEDS_STATE,
                random.nextInt(3) == 0 ? Behaviour.FAILS_ON_STATE : Behaviour.NEEDS_STATE);
    }

    /** The first test always passes, since a run in which none does is incomplete. */
    private static void addTrouble(SplittableRandom random, Framework framework, List<Case> tests) {
        for (int left = random.nextInt(3); left > 0; left--) {
            Behaviour trouble = pick(random, TROUBLE);
            boolean known = trouble.alwaysFails(1) && random.nextBoolean();
            if (framework.supports(trouble)) {
                freeTest(random, tests).ifPresent(i -> tests.set(i, tests.get(i).with(trouble, known)));
            }
        }
    }

    private static void change(SplittableRandom random, Framework framework, List<Case> first, List<Case> second) {
        int kind = random.nextInt(5);
        OptionalInt free = freeTest(random, first);
        if (kind == 0) {
            second.replaceAll(
                    test -> TROUBLE.contains(test.behaviour()) ? test.with(Behaviour.PASS, test.known()) : test);
        } else if (kind == 1) {
            addTrouble(random, framework, second);
        } else if (kind == 2 || free.isEmpty()) {
            second.add(new Case(
                    9, "t99x", pick(random, ODD_TEXTS), random.nextBoolean() ? Behaviour.FAIL : Behaviour.PASS, false));
        } else {
            Case test = first.get(free.getAsInt());
            first.set(
                    free.getAsInt(), test.with(kind == 3 ? Behaviour.LEAVES_FILE : Behaviour.NEEDS_BUILT_FILE, false));
            second.set(
                    free.getAsInt(),
                    test.with(kind == 3 ? Behaviour.NEEDS_LEFT_FILE : Behaviour.NEEDS_BUILT_FILE, false));
        }
    }

    /** A plain test outside the ordered units: after a crash between two tests that share state, no answer is right. */
    private static OptionalInt freeTest(SplittableRandom random, List<Case> tests) {
        List<Integer> free = IntStream.range(1, tests.size())
                .filter(i -> tests.get(i).behaviour() == Behaviour.PASS
                        && tests.get(i - 1).behaviour() != Behaviour.SETS_STATE)
                .boxed()
                .toList();
        return free.isEmpty() ? OptionalInt.empty() : OptionalInt.of(pick(random, free));
    }

    private static <T> T pick(SplittableRandom random, List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }
}
