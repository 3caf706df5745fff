"""Many servers, already built, with one empty test each."""
import sys
from pathlib import Path

from lab import GPUFLEET, JAR, free_port, ratios

SYNC = "cd ~/peer && git fetch -q && git checkout -q main && git pull -q"


def delayed(lab, round_trip, ports):
    near = []
    while len(near) < len(ports):
        near = sorted({*near, free_port()})
    routes = [f"{entry}:{port}" for entry, port in zip(near, ports)]
    lab.start([sys.executable, str(Path(__file__).with_name("delay.py")), str(round_trip), *routes], near[-1])
    return near


def run(lab, servers, round_trip=0):
    lab.start_servers(servers, route=lambda ports: delayed(lab, round_trip, ports) if round_trip else ports)
    lab.commit({"README": "benchmark\n"})
    lab.configure("runner = command, command = true")
    names = " ".join(lab.servers)
    lab.sh(f"for server in {names}; do git clone -q fork $server/peer; done; {GPUFLEET} build-remote; {GPUFLEET} run")
    ssh = f"ssh -F {lab.ssh_config}"
    hosts = ",".join(lab.servers)
    (lab.root / "play.yml").write_text(
        f"- hosts: all\n  gather_facts: false\n  tasks:\n    - shell: {SYNC}\n    - shell: cd ~/peer && true\n")
    # Its usual connection sharing, but with no connection left over from the run before.
    ansible = (f"ANSIBLE_SSH_ARGS='-F {lab.ssh_config} -o ControlMaster=auto -o ControlPersist=3s' ANSIBLE_PIPELINING=1"
               f" ANSIBLE_SSH_CONTROL_PATH_DIR=$(mktemp -d -p {lab.root})"
               f" ansible-playbook -i {hosts} -f {servers} -e ansible_python_interpreter=/usr/bin/python3 play.yml")
    medians = lab.race({
        "gpufleet": f"{GPUFLEET} run",
        "gpufleet, as java -jar": f"java -jar {JAR} run",
        "pdsh": f"PDSH_SSH_ARGS='-F {lab.ssh_config} %h' pdsh -S -R ssh -u 300 -t 300 -w {hosts} 'cd ~/peer && git pull -q'",
        "Ansible": ansible,
        "serial loop": f"set -e; for s in {names}; do {ssh} $s '{SYNC}'; {ssh} $s 'cd ~/peer && true'; done",
    })
    lab.check(servers)
    ratios(medians)
