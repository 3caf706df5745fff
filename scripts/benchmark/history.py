"""A year of runs of 10,000 tests, and a page of 100,000 results."""
import datetime
import os
import shutil

import results
from lab import GPUFLEET

NIGHTS = 365


def run(lab):
    lab.start_servers(1)
    # One test in a hundred fails, so that there are failures to follow through the year.
    lab.commit({"tests.awk": results.PROGRAM.replace('"\\n[       OK ] "', '(n % 100 ? "\\n[       OK ] " : "\\n[  FAILED  ] ")')})
    suite = 'runner = gtest, command = "awk -f tests.awk --"'
    lab.configure(suite, settings="SETUP=export TESTS=10000\nKEEP=1000")
    lab.sh(f"for warm_up in 1 2; do {GPUFLEET} run; done", expect=1)
    lab.sh("mkdir empty && cp *.conf empty")

    runs = lab.root / ".gpufleet/runs"
    model = max(runs.iterdir())
    names = [f"{datetime.date.today() - datetime.timedelta(days=age):%Y%m%d}-020000-0000" for age in range(NIGHTS, 0, -1)]
    for name in names:
        shutil.copytree(model, runs / name, copy_function=os.link)
        (runs / name / "plan.json").unlink()
        (runs / name / "plan.json").write_text((model / "plan.json").read_text().replace(model.name, name))
    print(f"making the database from {NIGHTS} records: {lab.time(f'{GPUFLEET} history --rebuild'):.0f} s, "
          f"{(lab.root / '.gpufleet/history.db').stat().st_size / 1e6:.0f} MB", flush=True)

    red = "| tail -n 1 | grep '^RED: 9900 passed, 100 failed'"
    times = lab.race({
        "history": f"{GPUFLEET} history | grep Slowest",
        "history --runs 365": f"{GPUFLEET} history --runs 365 | grep Slowest",
        "history TEST --runs 365": f"{GPUFLEET} history KernelSuite3.ComputesCase3456 --runs 365 | grep -c passed | grep 365",
        "compare": f"{GPUFLEET} compare {names[0]} {names[-1]} | grep 'Still failing (100)'",
        "start, with a year behind it": f"{GPUFLEET} run --dry-run",
        "start, with nothing behind it": f"{GPUFLEET} run --dry-run -c empty/remoteTesting.conf",
        "whole run, with a year behind it": f"({GPUFLEET} run || true) {red}",
        "whole run, with nothing behind it": f"({GPUFLEET} run -c empty/remoteTesting.conf || true) {red}",
    })
    for what in ("start", "whole run"):
        print(f"{what}: {times[f'{what}, with a year behind it'] / times[f'{what}, with nothing behind it']:.2f} x")


def run_page(lab):
    lab.start_servers(1)
    lab.commit({"tests.awk": results.PROGRAM, "empty.html": "<p>GREEN</p>"})
    lab.configure('runner = gtest, command = "awk -f tests.awk --"', settings="SETUP=export TESTS=100000")
    lab.sh(f"{GPUFLEET} run --html page.html")
    print(f"the page has {(lab.root / 'page.html').stat().st_size / 1e6:.1f} MB")
    chromium = "chromium --headless --no-sandbox --disable-gpu --host-resolver-rules='MAP * ~NOTFOUND' --screenshot=shot.png"
    lab.race({"Chromium, from its start to a picture of the page": f"{chromium} page.html", "the same of an empty page": f"{chromium} fork/empty.html"})
