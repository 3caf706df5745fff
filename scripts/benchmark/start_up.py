"""One empty test on one server that is already built, beside a bare login."""

import statistics
import subprocess
import time

from lab import GPUFLEET, JAR, Lab, ratios


def run(lab: Lab) -> None:
    lab.start_servers(1)
    lab.commit({"README": "benchmark\n"})
    lab.configure("runner = command, command = true")
    lab.sh(f"{GPUFLEET} run")
    medians = lab.race({
        "gpufleet": f"{GPUFLEET} run",
        "gpufleet, as java -jar": f"java -jar {JAR} run",
        "ssh HOST true": f"ssh -F {lab.ssh_config} {lab.servers[0]} true",
    })
    lab.check(1)
    ratios(medians)
    saves = watch(lab)
    print(f"watch, from a save to its verdict: {saves:.2f} s, {saves / medians['ssh HOST true']:.2f} x ssh HOST true")


def watch(lab: Lab) -> float:
    """The median of the saves after the first."""
    seconds = []
    words = [GPUFLEET, "watch", "--worktree", str(lab.fork)]
    with subprocess.Popen(words, cwd=lab.root, env=lab.env, text=True, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        try:
            saved = time.monotonic()
            for line in process.stdout:
                if line.startswith(("RED", "INCOMPLETE")):
                    raise SystemExit(line)
                if line.startswith("GREEN"):
                    seconds.append(time.monotonic() - saved)
                    if len(seconds) == lab.rounds + 2:
                        break
                    time.sleep(1)
                    saved = time.monotonic()
                    (lab.fork / "README").write_text(f"save {len(seconds)}\n")
        finally:
            process.terminate()
    return statistics.median(seconds[2:])
