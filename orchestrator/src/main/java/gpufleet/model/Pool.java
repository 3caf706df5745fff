package gpufleet.model;

import gpufleet.agent.protocol.Event.Fault;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Policy.NewTests;
import gpufleet.agent.protocol.Share;
import gpufleet.agent.protocol.Status;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;

/**
 * The jobs of one pool in one run.
 *
 * @param members in the plan's order
 * @param heirs the second jobs of members that took over what others left unfinished
 */
public record Pool(String name, List<ServerState> members, List<ServerState> heirs) {
    public static List<Pool> among(List<ServerState> states) {
        Map<String, Pool> pools = new LinkedHashMap<>();
        for (ServerState state : states) {
            String name = state.assignment().pool();
            if (name != null) {
                Pool pool = pools.computeIfAbsent(name, key -> new Pool(name, new ArrayList<>(), new ArrayList<>()));
                (state.job().inherits() ? pool.heirs() : pool.members()).add(state);
            }
        }
        return List.copyOf(pools.values());
    }

    /** The suites that are split, by {@link Job#key}. */
    public Set<String> keys() {
        Set<String> keys = new TreeSet<>();
        members.forEach(member -> keys.addAll(member.job().shares().keySet()));
        return keys;
    }

    /** The members that left some of their share of the suite undone, through the machine's fault. */
    public List<ServerState> shortOf(String key) {
        return members.stream().filter(member -> isShort(member, key)).toList();
    }

    /** Whether the member's share was handed on, and every heir got as far as listing it. */
    boolean covers(ServerState member, String key) {
        List<Integer> own = cut(member, key).owners();
        List<ServerState> takers = heirs.stream()
                .filter(heir -> heir.job().shares().containsKey(key)
                        && cut(heir, key).owners().containsAll(own))
                .toList();
        return !takers.isEmpty()
                && takers.stream()
                        .allMatch(heir -> heir.ended() && heir.suites().containsKey(key));
    }

    /** The listed tests and open units that need not run again: they have failed, or have all that was asked of them. */
    public static List<String> finished(ServerState member, String key) {
        SuiteState suite = member.suites().get(key);
        if (suite == null) {
            return List.of();
        }
        Job job = member.job();
        String name = suite.listed().suite();
        NewTests rule = job.recipe().suites().stream()
                .filter(each -> each.name().equals(name))
                .findFirst()
                .orElseThrow()
                .policy()
                .newTests();
        Set<String> established = Set.copyOf(job.established().getOrDefault(name, List.of()));
        Set<String> open = new HashSet<>();
        for (Tested test : suite.results("")) {
            boolean isNew = rule != null && job.established().containsKey(name) && !established.contains(test.name());
            int passes = Math.max(job.mode().repeat(), isNew && rule != null ? rule.passes() : 1);
            if (test.outcome() == Outcome.NOT_RUN || (test.outcome().pass() && test.attempts() < passes)) {
                open.add(suite.listedAs(test));
            }
        }
        return suite.expected().stream()
                .filter(listed -> !open.contains(listed) && suite.isSettled(listed))
                .toList();
    }

    /** The rule by which the suite was first split, with the members whose part of it the job has. */
    public static Share.Cut cut(ServerState job, String key) {
        return Objects.requireNonNull(job.job().shares().get(key)).cuts().get(0);
    }

    static boolean isShort(ServerState member, String key) {
        if (!member.job().shares().containsKey(key)) {
            return false;
        }
        SuiteState suite = member.suites().get(key);
        if (suite == null || suite.listed().problem() != null) {
            return suite == null;
        }
        Set<Status> faults = member.faults().stream().map(Fault::status).collect(Collectors.toSet());
        boolean cutOff = !member.ended()
                || faults.contains(Status.LOST)
                || faults.contains(Status.DISK_FULL)
                || faults.contains(Status.AGENT_FAILED);
        boolean lackedCards = faults.contains(Status.GPU_FAULT) || faults.contains(Status.GPU_BUSY);
        // A filter can have open units searched, and a search that never ran leaves no gap in the list.
        return cutOff
                || (lackedCards
                        && (member.job().choice().narrows()
                                || finished(member, key).size() < suite.size()));
    }
}
