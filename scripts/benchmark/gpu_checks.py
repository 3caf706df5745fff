"""A green suite on a real GPU, with and without all that gpufleet does to find, watch and check that GPU."""

import os
import sys

from lab import GPUFLEET, Lab
from serial import CUPY, TESTS_EACH

CUPY_FILES = 300
PROGRAMS = 20

CUDA = """__global__ void sum(float* out) {
  float total = 0;
  for (int i = 0; i < 50000; i++) total += sinf(i + threadIdx.x);
  out[threadIdx.x] = total;
}
int main() {
  float *out, first;
  cudaMalloc(&out, 4096);
  for (int i = 0; i < 50; i++) sum<<<1, 256>>>(out);
  return cudaMemcpy(&first, out, sizeof first, cudaMemcpyDeviceToHost);
}
"""


def run_cupy(lab: Lab) -> None:
    lab.commit({f"test_{number:03}.py": CUPY for number in range(CUPY_FILES)})
    suite = f'runner = pytest, command = "{sys.executable} -m pytest -q"'
    compare(lab, suite, "true", CUPY_FILES * TESTS_EACH, "test_000.py::test_sums[1]")


def run_ctest(lab: Lab) -> None:
    tests = "".join(f"add_test(sum{number} ./sum)\n" for number in range(PROGRAMS))
    lab.commit({"sum.cu": CUDA, "CTestTestfile.cmake": tests, ".gitignore": "/sum\nTesting\n"})
    compare(lab, "runner = ctest", "nvcc -arch=native -o sum sum.cu", PROGRAMS, "sum0")


def compare(lab: Lab, suite: str, build: str, tests: int, one: str) -> None:
    """A backend that needs nothing still reaches the GPU, but gpufleet does not look at it."""
    lab.start_servers(1)
    lab.configure(suite, "nvidia", f"SETUP=export LD_LIBRARY_PATH={os.environ.get('LD_LIBRARY_PATH', '')}", build)
    recipe = (lab.root / "recipe.conf").read_text()
    (lab.root / "plain.conf").write_text(recipe.replace("needs = nvidia", "needs = none"))
    settings = (lab.root / "remoteTesting.conf").read_text()
    (lab.root / "plain").mkdir()
    (lab.root / "plain/remoteTesting.conf").write_text(
        settings.replace("recipe.conf", "../plain.conf").replace("REMOTE_PATH=work", "REMOTE_PATH=plain")
    )
    plain, checked = f"cd plain; {GPUFLEET} run --env GPUFLEET_GPU_VENDOR=OTHER", f"{GPUFLEET} run"
    whole = lab.race({"without the checks": plain, "with them": checked})
    lab.check(tests)
    print(f"the suite takes {whole['with them'] / whole['without the checks']:.3f} x as long with the checks")
    single = lab.race({"one test without them": f"{plain} '{one}'", "one with them": f"{checked} '{one}'"}, warm_ups=0)
    print(f"one test takes {single['one with them'] - single['one test without them']:.2f} s longer")
