"""Lists, selects and reports tests for gpufleet. EventFile.java describes the lines that it writes."""
import os
import time

import pytest

GRAVITY = ["passed", "xfail", "skipped", "flaky", "failed", "crashed"]
KEPT_CHARACTERS = 3000
NOTHING_COLLECTED = 5
LONGEST_HOLD_SECONDS = 3600


def escape(text):
    text = text.encode("utf-8", "backslashreplace").decode("utf-8")
    return text.replace("\\", "\\\\").replace("\t", "\\t").replace("\n", "\\n").replace("\r", "\\r")


def read_wanted(config):
    with open(config.getoption("gpufleet_wanted"), encoding="utf-8") as lines:
        return {line.rstrip("\n") for line in lines}


def pytest_addoption(parser):
    parser.addoption("--gpufleet-events")
    parser.addoption("--gpufleet-wanted")


def pytest_configure(config):
    if config.getoption("gpufleet_wanted"):
        config.pluginmanager.register(Selector(config))
    # An xdist worker's reports reach its controller's hooks.
    if not hasattr(config, "workerinput"):
        kind = Lister if config.getoption("collectonly") else Reporter
        config.pluginmanager.register(kind(config))


class Selector:
    def __init__(self, config):
        self.wanted = read_wanted(config)
        root = str(getattr(config, "rootpath", None) or config.rootdir)
        files = {os.path.join(root, name.split("::")[0]) for name in self.wanted}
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

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, config, items):
        config.hook.pytest_deselected(items=[item for item in items if escape(item.nodeid) not in self.wanted])
        items[:] = [item for item in items if escape(item.nodeid) in self.wanted]
        if not released(os.path.dirname(config.getoption("gpufleet_wanted"))):
            items.clear()


def released(folder):
    """A process may be started before its tests are known to be the right ones, and then waits to be told."""
    deadline = time.monotonic() + LONGEST_HOLD_SECONDS
    while os.path.exists(os.path.join(folder, "gpufleet-hold")):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return not os.path.exists(os.path.join(folder, "gpufleet-stop"))


class Writer:
    def __init__(self, config):
        self.config = config
        self.file = os.open(config.getoption("gpufleet_events"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def write(self, *lines):
        text = "".join("\t".join(escape(field) for field in fields) + "\n" for fields in lines)
        os.write(self.file, text.encode("utf-8"))


class Lister(Writer):
    """A file that cannot be collected, or skips itself, is listed as one test."""

    def __init__(self, config):
        super().__init__(config)
        self.uncollected = []
        self.items = []

    def pytest_collectreport(self, report):
        if not report.passed:
            self.uncollected.append(report.nodeid)

    def pytest_collection_finish(self, session):
        self.items = [(item.nodeid, sorted({mark.name for mark in item.iter_markers()})) for item in session.items]

    def pytest_sessionfinish(self, exitstatus):
        if exitstatus not in (0, 1, NOTHING_COLLECTED) or "" in self.uncollected:
            return
        # With xdist, one process already runs many files at once.
        parallel = getattr(self.config.option, "numprocesses", None)
        tests = [(name, []) for name in self.uncollected] + self.items
        self.write(*[["test", "pytest" if parallel else name.split("::")[0], name] + marks for name, marks in tests], ["end"])


class Reporter(Writer):
    def __init__(self, config):
        super().__init__(config)
        self.wanted = read_wanted(config)
        self.reports = {}
        self.skipped_file = False
        self.write(["begin"])

    def pytest_collectreport(self, report):
        if not report.passed and escape(report.nodeid) in self.wanted:
            self.finish(report.nodeid, [report])
            self.skipped_file = report.skipped

    def pytest_runtest_logstart(self, nodeid):
        if nodeid not in self.reports:
            self.reports[nodeid] = []
            self.write(["start", plain(nodeid, self.wanted)])

    def pytest_runtest_logreport(self, report):
        self.reports.setdefault(report.nodeid, []).append(report)
        if outcome_of(report) == "crashed":
            self.finish(report.nodeid, self.reports.pop(report.nodeid))

    def pytest_runtest_logfinish(self, nodeid):
        reports = self.reports.get(nodeid)
        if reports and not any(report.outcome == "rerun" for report in reports[-2:]):
            self.finish(nodeid, self.reports.pop(nodeid))

    def pytest_sessionfinish(self, session):
        if self.skipped_file and session.exitstatus == NOTHING_COLLECTED:
            session.exitstatus = 0
        self.write(["end"])

    def finish(self, nodeid, reports):
        worst = max(reports, key=lambda report: GRAVITY.index(outcome_of(report)))
        outcome = outcome_of(worst)
        if outcome == "passed" and not any(getattr(report, "when", "") == "call" for report in reports):
            outcome = "not_run"
        seconds = sum(getattr(report, "duration", 0) for report in reports)
        output = "" if outcome == "passed" else (worst.capstdout + worst.capstderr + worst.longreprtext)[-KEPT_CHARACTERS:]
        self.write(["result", plain(nodeid, self.wanted), outcome, "%.3f" % seconds, message_of(worst), output])


def plain(nodeid, wanted):
    """Without the group that xdist can add to an id."""
    return nodeid if escape(nodeid) in wanted else nodeid.rsplit("@", 1)[0]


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
