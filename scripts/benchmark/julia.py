"""ParallelTestRunner's own run beside gpufleet's. JULIA_LOAD_PATH must lead to that package and its dependencies."""

import os
import shlex

from lab import GPUFLEET, Lab, ratios

ENTRIES = 24
SCRIPT = "using ParallelTestRunner\nmodule Lab end\nruntests(Lab, ARGS; testsuite = find_tests(@__DIR__))\n"
ENTRY = "for T in (Float32, Float64, Int, ComplexF32); @test sum(abs2, ones(T, 10) .* {}) > 0; end; sleep(0.7)\n"


def run(lab: Lab) -> None:
    if "JULIA_LOAD_PATH" not in os.environ:
        raise SystemExit(__doc__)
    setup = f"export JULIA_LOAD_PATH={shlex.quote(os.environ['JULIA_LOAD_PATH'])} JULIA_DEPOT_PATH={lab.root}/depot:"
    lab.start_servers(1)
    files = {f"e{number}.jl": ENTRY.format(number + 1) for number in range(ENTRIES)}
    lab.commit({"runtests.jl": SCRIPT, **files})
    lab.configure('runner = julia, command = "julia runtests.jl"', settings=f"JOBS=2\nSETUP={setup}")
    medians = lab.race({
        "gpufleet": f"{GPUFLEET} run",
        "ParallelTestRunner --jobs=2": f"{setup}; cd fork && julia runtests.jl --jobs=2",
    })
    lab.check(ENTRIES)
    ratios(medians)
