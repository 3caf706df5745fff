"""Tests of long-tailed length on a pool. The GPUs are stand-ins, and the tests sleep."""
import os
import random
import statistics
import time

from lab import GPUFLEET, PROJECT

SERVERS, CARDS, TESTS = 4, 2, 64


def run(lab):
    lengths = random.Random(1)
    seconds = [round(min(12, lengths.lognormvariate(0, 1.1)), 2) for _ in range(TESTS)]
    bound = max(max(seconds), sum(seconds) / (SERVERS * CARDS))
    lab.start_servers(SERVERS, path=f"{PROJECT}/orchestrator/src/test/resources/cards:{os.environ['PATH']}")
    for server in lab.servers:
        (lab.root / server / "list").write_text(
            "".join(f"{card}|GPU-{server}-{card}|Default|80000|H100\n" for card in range(CARDS)))
    stamp = f"echo $EPOCHREALTIME >> {lab.root}/stamps\n"
    lab.commit({f"checks/{number:02}": f"{stamp}sleep {length}\n{stamp}" for number, length in enumerate(seconds)})
    lab.configure('runner = command, list = "ls checks", command = "bash checks/$GPUFLEET_TEST"', "nvidia",
                  f"POOL=p\nJOBS={CARDS}\nSETUP=export CARDS=$HOME")
    lab.sh(f"{GPUFLEET} build-remote; for server in {' '.join(lab.servers)}; do git clone -q fork $server/peer; done")
    print(f"lower bound {bound:.2f} s; the longest test takes {max(seconds)} s")

    def measure(command):
        """From the first test's start to the last one's end, and the whole command."""
        start = time.time()
        lab.sh(f"rm -f stamps; {command}")
        whole = time.time() - start
        stamps = [float(stamp.replace(",", ".")) for stamp in (lab.root / "stamps").read_text().split()]
        if len(stamps) != 2 * TESTS:
            raise SystemExit(f"{len(stamps) / 2} tests ran, not {TESTS}")
        return max(stamps) - min(stamps), whole

    def show(name, runs):
        span, whole = (statistics.median(column) for column in zip(*runs))
        print(f"{name:24} {span / bound:.3f} x the bound after start-up, {whole / bound:.2f} x in all ({whole:.2f} s)", flush=True)

    logins = ",".join(f"{CARDS}/{server}" for server in lab.servers)
    parallel = f"ls fork/checks | parallel --ssh 'ssh -F {lab.ssh_config}' -S {logins} 'bash ~/peer/checks/{{}}'"
    show("gpufleet, first run", [measure(f"{GPUFLEET} run")])
    show("gpufleet, second run", [measure(f"{GPUFLEET} run")])
    later = [(measure(f"{GPUFLEET} run"), measure(parallel)) for _ in range(lab.rounds)]
    show("gpufleet, later runs", [ours for ours, _ in later])
    show("GNU parallel over ssh", [theirs for _, theirs in later])
