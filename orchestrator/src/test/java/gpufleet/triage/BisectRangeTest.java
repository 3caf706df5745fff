package gpufleet.triage;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.model.Commit;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;

class BisectRangeTest {
    @Property(seed = "1", tries = 500)
    void inAnyHistoryWithMergesAndBrokenBuildsTheCulpritIsAmongThoseLeft(
            @ForAll long seed, @ForAll @IntRange(min = 1, max = 4) int width, @ForAll boolean allBuild) {
        Random dice = new Random(seed);
        List<Commit> range = new ArrayList<>();
        List<String> tips = new ArrayList<>();
        int size = 1 + dice.nextInt(200);
        String culprit = "c" + dice.nextInt(size);
        Set<String> bad = new HashSet<>(Set.of(culprit));
        for (int i = 0; i < size; i++) {
            List<String> parents = i == size - 1 || dice.nextInt(6) == 0
                    ? List.copyOf(tips)
                    : i == 0 ? List.of() : List.of("c" + Math.max(0, i - 1 - dice.nextInt(3)));
            tips.removeAll(parents);
            tips.add("c" + i);
            range.add(new Commit("c" + i, "", "", parents));
            if (!Collections.disjoint(parents, bad)) {
                bad.add("c" + i);
            }
        }

        BisectRange candidates = new BisectRange(range);
        Set<String> unbuilt = new HashSet<>();
        int rounds = 0;
        for (List<String> next = candidates.next(width); !next.isEmpty(); next = candidates.next(width), rounds++) {
            for (String commit : next) {
                if (!allBuild && dice.nextInt(4) == 0) {
                    unbuilt.add(commit);
                    candidates.skip(commit);
                } else if (bad.contains(commit)) {
                    candidates.bad(commit);
                } else {
                    candidates.good(commit);
                }
            }
        }

        List<String> left = candidates.left().stream().map(Commit::id).toList();
        assertThat(left).contains(culprit);
        assertThat(unbuilt).containsAll(left.subList(0, left.size() - 1));
        assertThat(rounds).isLessThan(allBuild ? 16 : 60);
    }
}
