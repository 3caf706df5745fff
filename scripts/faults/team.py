"""A project whose tests pass only on their own commit's and variant's build, and what must hold of its runs."""
import collections
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

TESTS = [f"t{number}" for number in range(8)]
SUITE = 'runner = command, list = "cat tests", command = "bash test.sh"'
VARIANTS = "variants { a.env.V = a, b.env.V = b }\n"
RESULTS = 2 * 2 * len(TESTS)


class Commit(NamedTuple):
    id: str
    failing: str
    """The variant and the test that fail; empty if none does."""


def project(root: Path) -> dict[str, str]:
    return {
        "tests": "\n".join(TESTS) + "\n",
        "build.sh": 'echo half > built; sleep 0.4; echo "$(cat round) $V" > built\n',
        "test.sh": f"echo $(git rev-parse HEAD) $GPUFLEET_SERVER $V $GPUFLEET_TEST >> {root}/marks; sleep 0.5\n"
        '[ "$(cat built)" = "$(cat round) $GPUFLEET_VARIANT" ] && ! grep -qx "$V $GPUFLEET_TEST" failing\n',
    }


def violations(root: Path, report: dict[str, Any], commit: Commit, agent_killed: bool) -> Iterator[str]:
    starts = collections.Counter(line for line in (root / "marks").read_text().splitlines() if line.startswith(commit.id))
    yield from (f"run twice: {line}" for line, times in starts.items() if times > 1)
    ran = [test for test in report["tests"] if test["outcome"] != "not_run"]
    for test in ran:
        name = f"{test['variant']} {test['name']}"
        if test["outcome"] != ("failed" if name == commit.failing else "passed"):
            yield f"wrong outcome at {commit.id}: {name} {test['outcome']}"
        if f"{commit.id} {test['server']} {name}" not in starts:
            yield f"a result of another commit, at {commit.id}: {test['server']} {name}"
    if report["verdict"] == "green" and (commit.failing or len(ran) != RESULTS):
        yield f"false green at {commit.id}"
    if report["verdict"] == "red" and not commit.failing:
        yield f"false red at {commit.id}"
    if not agent_killed and (len(ran) != RESULTS or report["verdict"] == "incomplete"):
        yield f"no agent was killed, but {commit.id} is {report['verdict']} with {len(ran)} results"
