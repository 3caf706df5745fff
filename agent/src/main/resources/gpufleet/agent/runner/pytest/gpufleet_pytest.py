"""Lists, selects and reports tests for gpufleet. EventFile.java describes the lines that it writes."""
import itertools
import os
import re
import time

import _pytest.capture
import pytest

from gpufleet_coverage import pytest_load_initial_conftests
from gpufleet_ids import group_files, match_listed, stable_names
from gpufleet_imports import foreign_import

GRAVITY = ["passed", "xfail", "skipped", "flaky", "failed", "crashed"]
KEPT_CHARACTERS = 3000
NOTHING_COLLECTED = 5
LONGEST_HOLD_SECONDS = 3600
FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
ORDERING_MARKS = {"dependency", "depends", "incremental", "order", "run", "xdist_group"}
ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "\\": "\\"}

capture_numbers = itertools.count()
anonymous_file = getattr(_pytest.capture, "TemporaryFile", None)


def capture_file(mode="w+b", buffering=-1):
    """pytest captures into files without a name, which a crash or a time-out would take with it."""
    return open(os.path.join(FOLDER, "gpufleet-output-%d-%d" % (os.getpid(), next(capture_numbers))), mode, buffering)


# Capturing starts before any hook of ours could be called.
_pytest.capture.TemporaryFile = capture_file


def encodable(text):
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


def escape(text):
    return encodable(text).replace("\\", "\\\\").replace("\t", "\\t").replace("\n", "\\n").replace("\r", "\\r")


def read_names(file):
    with open(os.path.join(FOLDER, file), encoding="utf-8") as lines:
        return [re.sub(r"\\(.)", lambda found: ESCAPES[found.group(1)], line.rstrip("\n")) for line in lines]


def write(config, *lines):
    text = "".join("\t".join(escape(field) for field in fields) + "\n" for fields in lines)
    with open(config.getoption("gpufleet_events"), "ab", buffering=0) as file:
        file.write(text.encode("utf-8"))


def root_of(config):
    return str(getattr(config, "rootpath", None) or config.rootdir)


def pytest_addoption(parser):
    parser.addoption("--gpufleet-events")
    parser.addoption("--gpufleet-wanted")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    _pytest.capture.TemporaryFile = anonymous_file
    # These leave tests out after a failure, or by what an earlier run left in the cache.
    config.option.maxfail = 0
    for option in ("lf", "failedfirst", "newfirst", "stepwise", "stepwise_skip"):
        setattr(config.option, option, False)
    if "GPUFLEET_DEBUG" in os.environ:
        # The plug-in would end a test that waits in a debugger.
        config.pluginmanager.set_blocked("timeout")
    selector = Selector(config) if config.getoption("gpufleet_wanted") else None
    if selector:
        config.pluginmanager.register(selector)
    # An xdist worker's reports reach its controller's hooks.
    if hasattr(config, "workerinput"):
        return
    config.pluginmanager.register(Reporter(config, selector) if selector else Lister(config))
    if config.pluginmanager.hasplugin("benchmark") and "PYTEST_XDIST_WORKER" in os.environ:
        config.pluginmanager.register(HiddenWorkerName())
    if selector and config.option.basetemp:
        # pytest empties this folder, so each process needs its own.
        os.makedirs(config.option.basetemp, exist_ok=True)
        config.option.basetemp = os.path.join(config.option.basetemp, "popen-gw" + os.environ.get("GPUFLEET_WORKER", "0"))


class HiddenWorkerName:
    """pytest-benchmark, which is configured last, would take this process for xdist's: it warns and measures nothing."""

    def __init__(self):
        self.name = os.environ.pop("PYTEST_XDIST_WORKER")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self):
        os.environ["PYTEST_XDIST_WORKER"] = self.name


class WorkerFixture:
    @pytest.fixture(scope="session")
    def worker_id(self):
        return os.environ["PYTEST_XDIST_WORKER"]


class Selector:
    def __init__(self, config):
        self.config = config
        self.wanted = set(read_names("gpufleet-wanted"))
        self.names = {}
        files = {os.path.join(root_of(config), name.split("::")[0]) for name in self.wanted}
        # Ids of files outside the root are no paths, and then everything has to be collected.
        self.files = {os.path.realpath(f) for f in files} if all(map(os.path.isfile, files)) else None
        # pytest never asks whether to ignore a file that the command names.
        config.args[:] = [arg for arg in config.args if not self.ignores(arg.split("::")[0])] or config.args

    def ignores(self, path):
        path = os.path.realpath(str(path))
        other = self.files is not None and os.path.isfile(path) and path not in self.files
        return True if other and not path.endswith("__init__.py") else None

    if hasattr(pytest, "version_tuple"):  # pytest 7 renamed the argument.
        def pytest_ignore_collect(self, collection_path):
            return self.ignores(collection_path)
    else:
        def pytest_ignore_collect(self, path):
            return self.ignores(path)

    def pytest_collection(self):
        # Registered last, it takes the place of xdist's, which would say "master".
        if self.config.pluginmanager.hasplugin("xdist") and "PYTEST_XDIST_WORKER" in os.environ:
            self.config.pluginmanager.register(WorkerFixture())

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, config, items):
        """After the other plug-ins, so that it sees what the list saw."""
        yield
        own = stable_names([encodable(item.nodeid) for item in items])
        own = [name if name in self.wanted or not hasattr(config, "workerinput") else ungrouped(name) for name in own]
        names = match_listed(own, read_names("gpufleet-listed"), self.wanted, "GPUFLEET_GPU_SUBSET" not in os.environ)
        self.names = {item.nodeid: name for item, name in zip(items, names) if name}
        config.hook.pytest_deselected(items=[item for item, name in zip(items, names) if not name])
        items[:] = [item for item, name in zip(items, names) if name] if released() else []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, nextitem):
        yield
        problem = nextitem is None and foreign_import([os.environ.get("GPUFLEET_CHECKOUT", "."), root_of(self.config)])
        if problem:
            write(self.config, ["invalid", problem])

    def name(self, nodeid):
        return self.names.get(nodeid) or (nodeid if encodable(nodeid) in self.wanted else ungrouped(nodeid))


def ungrouped(nodeid):
    """Without the group that xdist can add to an id."""
    return re.sub(r"@[^\]]*$", "", nodeid)


def released():
    """A process may be started before its tests are known to be the right ones, and then waits to be told."""
    deadline = time.monotonic() + LONGEST_HOLD_SECONDS
    while os.path.exists(os.path.join(FOLDER, "gpufleet-hold")):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return not os.path.exists(os.path.join(FOLDER, "gpufleet-stop"))


class Lister:
    """A file that cannot be collected, or skips itself, is listed as one test."""

    def __init__(self, config):
        self.config = config
        self.uncollected = []

    def pytest_collectreport(self, report):
        if not report.passed:
            self.uncollected.append(report.nodeid)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session):
        """Not as the session finishes, where a project may end the process before we are called."""
        if "" not in self.uncollected:
            write(self.config, *self.lines(session.items), ["end"])
        yield

    def lines(self, items):
        names = self.uncollected + stable_names([item.nodeid for item in items])
        files = [name.split("::")[0] for name in names]
        marks = [[] for _ in self.uncollected] + [list(item.iter_markers()) for item in items]
        # With xdist, one process already runs many files at once.
        if getattr(self.config.option, "numprocesses", None):
            units = dict.fromkeys(files, "pytest")
        else:
            units = group_files((file, joins(own)) for file, own in zip(files, marks))
        whole = {units[file] for file, own in zip(files, marks) if any(mark.name in ORDERING_MARKS for mark in own)}
        tests = [["test", units[file], name] + sorted({mark.name for mark in own}) for name, file, own in zip(names, files, marks)]
        return tests + [["whole", unit] for unit in sorted(whole)]


def joins(marks):
    """The groups that tie a test to those of other files. Each is True if the test needs the group, and not only belongs to it."""
    groups = {}
    for mark in marks:
        if mark.name == "xdist_group":
            groups["xdist_group %s" % (mark.args[0] if mark.args else mark.kwargs.get("name", "default"))] = True
        elif mark.name == "dependency":
            groups[mark.name] = groups.get(mark.name) or mark.kwargs.get("scope") in ("session", "package")
        elif mark.name in ("order", "run", "depends"):
            groups["order"] = True
    return groups


class Reporter:
    def __init__(self, config, selector):
        self.config = config
        self.selector = selector
        self.reports = {}
        self.ended = False
        write(config, ["begin"])

    def pytest_collectreport(self, report):
        # A file that was listed with its tests can still fail here, as when it needs what this process lacks.
        if not report.passed and any(name.split("::")[0] == encodable(report.nodeid).split("::")[0] for name in self.selector.wanted):
            self.finish(report.nodeid, [report])

    def pytest_runtest_logstart(self, nodeid):
        if nodeid not in self.reports:
            self.reports[nodeid] = []
            write(self.config, ["start", self.selector.name(nodeid)])

    def pytest_runtest_logreport(self, report):
        is_subtest = hasattr(report, "context")
        if not (is_subtest and report.skipped):
            self.reports.setdefault(report.nodeid, []).append(report)
        if outcome_of(report) == "crashed":
            self.finish(report.nodeid, self.reports.pop(report.nodeid))

    def pytest_runtest_logfinish(self, nodeid):
        reports = self.reports.get(nodeid)
        if reports and not any(report.outcome == "rerun" for report in reports[-2:]):
            self.finish(nodeid, self.reports.pop(nodeid))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self):
        yield
        self.end()

    def pytest_sessionfinish(self, session):
        # The agent itself notices a wanted test that did not report.
        if session.exitstatus == NOTHING_COLLECTED:
            session.exitstatus = 0
        self.end()

    def end(self):
        if not self.ended:
            self.ended = True
            write(self.config, ["end"])

    def finish(self, nodeid, reports):
        worst = max(reports, key=lambda report: GRAVITY.index(outcome_of(report)))
        outcome = outcome_of(worst)
        if outcome == "passed" and not any(getattr(report, "when", "") == "call" for report in reports):
            outcome = "not_run"
        seconds = sum(getattr(report, "duration", 0) for report in reports)
        output = "" if outcome == "passed" else (worst.capstdout + worst.capstderr + worst.longreprtext)[-KEPT_CHARACTERS:]
        write(self.config, ["result", self.selector.name(nodeid), outcome, "%.3f" % seconds, message_of(worst), output])


def outcome_of(report):
    if report.outcome == "rerun":
        return "flaky"
    if report.failed:
        # xdist has no phase to give for a worker that died.
        return "crashed" if getattr(report, "when", "") == "???" else "failed"
    if report.skipped:
        return "xfail" if hasattr(report, "wasxfail") else "skipped"
    return "passed"


def message_of(report):
    if hasattr(report, "wasxfail"):
        return report.wasxfail if report.skipped else "it passed, though it is marked xfail"
    if isinstance(report.longrepr, (tuple, list)):
        return report.longrepr[2]
    crash = getattr(report.longrepr, "reprcrash", None)
    lines = report.longreprtext.strip().splitlines()
    return crash.message[:KEPT_CHARACTERS] if crash else lines[-1] if lines else ""
