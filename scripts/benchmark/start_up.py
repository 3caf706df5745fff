"""One empty test on one server that is already built, beside a bare login."""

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
