"""A green suite on a real GPU, with and without all that gpufleet does to find, watch and check that GPU."""

import os
import sys

from lab import GPUFLEET, Lab
from serial import CUPY, TESTS_EACH

CUPY_FILES = 400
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
    compare(lab, f'runner = pytest, command = "{sys.executable} -m pytest -q"', "true", CUPY_FILES * TESTS_EACH)


def run_ctest(lab: Lab) -> None:
    tests = "".join(f"add_test(sum{number} ./sum)\n" for number in range(PROGRAMS))
    lab.commit({"sum.cu": CUDA, "CTestTestfile.cmake": tests, ".gitignore": "/sum\nTesting\n"})
    compare(lab, "runner = ctest", "nvcc -arch=native -o sum sum.cu", PROGRAMS)


def compare(lab: Lab, suite: str, build: str, tests: int) -> None:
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
    medians = lab.race({
        "without the checks": f"cd plain; {GPUFLEET} run --env GPUFLEET_GPU_VENDOR=OTHER",
        "with them": f"{GPUFLEET} run",
    })
    lab.check(tests)
    print(f"with the checks: {medians['with them'] / medians['without the checks']:.3f} x")
