"""Runs gpufleet beside its peers on real OpenSSH servers on loopback. docs/internals/performance.md describes each case."""
import argparse
import functools
import subprocess
import tempfile
from pathlib import Path

import build_once
import fleet
import frameworks
import gpu_checks
import history
import julia
import large_suites
import pool
import pytorch
import recipes
import results
import serial
import shards
import slow_member
import start_up
import throughput
from lab import GPUFLEET, Lab

CASES = {
    "fleet": lambda lab: fleet.run(lab, servers=16),
    "latency": lambda lab: fleet.run(lab, servers=16, round_trip=0.05),
    "hundred": lambda lab: fleet.run(lab, servers=100),
    "throughput": throughput.run,
    "pool": pool.run,
    "build-once": build_once.run,
    "slow-member": slow_member.run,
    "start-up": start_up.run,
    "results": results.run,
    "history": history.run,
    "page": history.run_page,
    "shards": shards.run,
    "slow-start": pytorch.run_stand_in,
    "pytorch": pytorch.run,
    "jax": lambda lab: frameworks.run(lab, frameworks.JAX, files=12, tests_each=8),
    "numba": lambda lab: frameworks.run(lab, frameworks.NUMBA, files=17, tests_each=5),
    "numba-red": lambda lab: frameworks.run(lab, frameworks.NUMBA_FAILING, files=36, tests_each=15, failing=360),
    "serial": serial.run_stand_in,
    "cupy": serial.run_cupy,
    "checks-cupy": gpu_checks.run_cupy,
    "checks-ctest": gpu_checks.run_ctest,
    "gtest": large_suites.run_gtest,
    "tests-from": large_suites.run_tests_from,
    "julia": julia.run,
    **{name: functools.partial(recipes.run, recipe=name) for name in recipes.PROJECTS},
}
ON_A_GPU = ("pytorch", "jax", "numba", "numba-red", "cupy", "checks-cupy", "checks-ctest")
USUAL = [name for name in CASES if name not in (*ON_A_GPU, "julia")]

parser = argparse.ArgumentParser(prog="python3 scripts/benchmark", description=__doc__)
parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; default: those that need neither a GPU nor Julia")
parser.add_argument("--rounds", type=int, default=5, help="how often each contender is timed (default 5)")
options = parser.parse_args()
for unknown in set(options.cases) - set(CASES):
    parser.error(f"there is no case {unknown}")

subprocess.run([GPUFLEET, "--version"], check=True)
for name in options.cases or USUAL:
    print(f"\n== {name}", flush=True)
    with tempfile.TemporaryDirectory(prefix="gfb", dir="/tmp") as folder, Lab(Path(folder), options.rounds) as lab:
        CASES[name](lab)
