"""Holds a run's report against what the tests themselves wrote down, and against the servers' own journals."""
import collections
import json

POOL = ("s2", "s3")
JOBS = 2


def owner(server):
    return "pool" if server in POOL else server


def journalled(lab, run):
    """Each server's results, read where its agents wrote them."""
    for server in lab.servers:
        for journal in (lab.root / server).glob(f".gpufleet/jobs/{run}-*/journal.jsonl"):
            for line in journal.read_text().splitlines(keepends=True):
                if line.startswith('{"Tested"') and line.endswith("\n"):
                    test = json.loads(line)["Tested"]
                    yield server, test["name"], test["outcome"]


def taken_back(lab, run):
    """The tests that a member released and then, having heard nothing more, ran itself."""
    for server in POOL:
        for journal in (lab.root / server).glob(f".gpufleet/jobs/{run}-*/journal.jsonl"):
            events = [json.loads(line) for line in journal.read_text().splitlines(keepends=True) if line.endswith("\n")]
            released = {event["Released"]["id"]: event["Released"]["names"] for event in events if "Released" in event}
            yield from (name for event in events if "Took" in event for name in released.get(event["Took"]["id"], []))


def violations(lab, report, tests, failing, killed, exits):
    """killed counts the agents killed on each server; exits are those of all of the run's controllers."""
    marks = collections.Counter(tuple(line.split()) for line in (lab.root / "marks").read_text().splitlines())
    reported = {(test["server"], test["name"]): test["outcome"] for test in report["tests"]}
    results = list(journalled(lab, report["run"]))
    finished = {(server, test) for server, test, _ in results}
    ended = {(server, test) for what, server, test in marks if what == "end"}

    back = set(taken_back(lab, report["run"]))
    for server, test, outcome in results:
        places = POOL if server in POOL and test in back else [server]
        if outcome not in (reported.get((place, test)) for place in places):
            yield f"result lost: {server} {test} {outcome}"
    for server in lab.servers:
        # A test can end in the instant before its agent dies.
        unrecorded = [test for where, test in ended - finished if where == server]
        if len(unrecorded) > JOBS * killed[server]:
            yield f"result lost: {server} ran {unrecorded} to the end"

    for test in tests:
        starts = {server: marks["start", server, test] for server in lab.servers}
        cut_short = sum(1 for server in POOL if killed[server] and starts[server] and (server, test) not in finished)
        if max(starts.values()) > 1 or sum(starts[server] for server in POOL) > 1 + cut_short + (test in back):
            yield f"run twice: {test} {starts}"

    whole = {(owner(server), test) for server, test in ended} == {(owner(s), t) for s in lab.servers for t in tests}
    if (0 in exits or report["verdict"] == "green") and (failing or not whole):
        yield f"false green: exits {exits}"
    if report["verdict"] == "red" and not failing:
        yield "false red"
    if whole and not +killed and report["verdict"] != ("red" if failing else "green"):
        yield f"every test ran, but the verdict is {report['verdict']}"
