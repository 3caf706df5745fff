"""A pool of four, of which one member is three times slower, beside one shared queue. The tests sleep."""

import random
import statistics
import time

from lab import GPUFLEET, Lab

TESTS = 120
PACES = (1, 1, 1, 3)


def run(lab: Lab) -> None:
    lengths = random.Random(1)
    seconds = [round(0.5 * lengths.lognormvariate(0, 0.7), 2) for _ in range(TESTS)]
    bound = sum(seconds) / sum(1 / pace for pace in PACES)
    lab.start_servers(len(PACES))
    stamps = lab.root / "stamps"
    stamp = f"echo $EPOCHREALTIME >> {stamps}\n"
    lab.commit({
        f"checks/{number:03}": f"{stamp}sleeps=({' '.join(f'{length * pace:.2f}' for pace in PACES)})\n"
        f"sleep ${{sleeps[${{GPUFLEET_SERVER#s}}]}}\n{stamp}"
        for number, length in enumerate(seconds)
    })
    lab.configure('runner = command, list = "ls checks", command = "bash checks/$GPUFLEET_TEST"', settings="POOL=p\nJOBS=1")
    lab.sh(f"{GPUFLEET} build-remote")

    def measure(command: str) -> tuple[float, float]:
        """From the first test's start to the last one's end, and the whole command."""
        start = time.monotonic()
        lab.sh(f"rm -f stamps; {command}")
        whole = time.monotonic() - start
        times = [float(each.replace(",", ".")) for each in stamps.read_text().split()]
        if len(times) != 2 * TESTS:
            raise SystemExit(f"{len(times) / 2} tests ran, not {TESTS}")
        return max(times) - min(times), whole

    commands = {
        "one shared queue": f"ls fork/checks/* | xargs -n 1 -P {len(PACES)} --process-slot-var=GPUFLEET_SERVER bash",
        "gpufleet, first run": f"rm -rf .gpufleet; {GPUFLEET} run",
        "gpufleet, second run": f"{GPUFLEET} run",
    }
    rounds = [[measure(command) for command in commands.values()] for _ in range(lab.rounds)]
    queue = statistics.median(each[0][0] for each in rounds)
    print(f"lower bound {bound:.2f} s")
    for index, name in enumerate(commands):
        span, whole = (statistics.median(each[index][column] for each in rounds) for column in (0, 1))
        print(
            f"{name:22} after start-up {span / bound:.2f} x the bound, {span / queue:.2f} x the queue;"
            f" in all {whole / bound:.2f} x the bound, {whole / queue:.2f} x the queue ({whole:.2f} s)"
        )
