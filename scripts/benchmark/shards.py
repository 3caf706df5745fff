"""A simulation of a million tests on a thousand shards. It is a class among the tests, since it plays the agents."""
import subprocess

from lab import JAR, PROJECT


def run(_):
    subprocess.run(["mvn", "--batch-mode", "--quiet", "-Dquick", "-DskipTests", "package"], cwd=PROJECT, check=True)
    subprocess.run(["java", "-cp", f"{JAR}:{PROJECT}/orchestrator/target/test-classes", "gpufleet.plan.ShardSimulationTest"], check=True)
