package gpufleet.support;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;

/** A real Slurm on loopback, without accounting: the nodes n1 and n2, with two stand-in GPUs each. */
public final class Slurm {
    private static final int PORTS_EACH = 50;

    /** Below the ports that the system hands out, so that no other test is given one of them. */
    private static final AtomicInteger NEXT_PORT = new AtomicInteger(21_000 + PORTS_EACH * new Random().nextInt(150));

    private final Sandbox box;
    private final Path dir;
    private final Map<String, ChildProcess> nodes = new HashMap<>();

    public Slurm(Sandbox box) throws Exception {
        Programs.require(
                "root, which slurmd needs,", System.getProperty("user.name").equals("root"));
        this.box = box;
        this.dir = box.root.resolve("slurm");
        box.env.put("SLURM_CONF", configure().toString());
        box.bash("chmod 755 " + box.root + " && cd " + dir
                        + " && mkdir state && umask 077 && head -c 128 /dev/urandom > munge.key")
                .exits(0);
        box.start(List.of(
                Programs.require("munged").toString(),
                "--foreground",
                "--force",
                "--socket=" + dir + "/munge.sock",
                "--key-file=" + dir + "/munge.key",
                "--pid-file=" + dir + "/munge.pid",
                "--seed-file=" + dir + "/munge.seed"));
        Sandbox.until(() -> Files.exists(dir.resolve("munge.sock")));
        box.start(List.of(Programs.require("slurmctld").toString(), "-D", "-c"));
        for (String node : List.of("n1", "n2")) {
            Files.createDirectories(dir.resolve("spool/" + node));
            nodes.put(node, box.start(List.of(Programs.require("slurmd").toString(), "-D", "-N", node)));
        }
        box.services.add(this::endJobs);
        Sandbox.until(() -> run("sinfo -h -p gpu -t idle -o %D").equals("2"));
        installGpus();
    }

    /** The lines of a configuration that make a server its login node. */
    public String settings(String options, int shards) {
        return "SLURM=" + options + "\nSHARDS=" + shards + "\nJAVA=" + Sandbox.JAVA + "\nSETUP=export SLURM_CONF="
                + box.env.get("SLURM_CONF");
    }

    public String run(String command) throws Exception {
        ChildProcess started = box.bash("PATH=/usr/bin:/bin; " + command);
        started.exit();
        return started.out().strip();
    }

    /** The jobs of ours that are queued or running, as their ids. */
    public List<String> queue() throws Exception {
        return run("squeue -h -r -t pending,running -o '%j %i' | grep ^gpufleet | cut -d ' ' -f 2")
                .lines()
                .toList();
    }

    /** As a power cut would, with everything on it. Then Slurm finds out, and the node's name stays down. */
    public void kill(String node) throws Exception {
        nodes.get(node).process().destroyForcibly().waitFor();
        run("kill -KILL " + processes("SLURMD_NODENAME=" + node));
        run("scontrol update nodename=" + node + " state=down reason=test");
    }

    private void endJobs() throws Exception {
        run("kill -KILL " + processes("SLURMD_NODENAME=.*"));
    }

    /** A command that prints the ids of the step daemons and processes of this cluster's jobs, where they have that variable. */
    private String processes(String variable) {
        return "$(for environ in $(grep -lsxz 'SLURM_CONF=" + box.env.get("SLURM_CONF")
                + "' /proc/[0-9]*/environ | xargs -r grep -lsxz '" + variable + "'); do"
                + " read -r id _ _ parent _ < ${environ%environ}stat; grep -qsx slurmstepd /proc/$parent/comm && echo $parent; echo $id; done)";
    }

    private Path configure() throws Exception {
        int port = NEXT_PORT.getAndAdd(PORTS_EACH);
        String host = box.bash("hostname -s").exits(0).out().strip();
        // Slurm wants a device file for each GPU, and any will do.
        Sandbox.write(dir.resolve("gres.conf"), "NodeName=n[1-2] Name=gpu File=" + dir + "/gpu[0-1]\n");
        Files.createSymbolicLink(dir.resolve("gpu0"), Path.of("/dev/null"));
        Files.createSymbolicLink(dir.resolve("gpu1"), Path.of("/dev/zero"));
        return Sandbox.write(
                dir.resolve("slurm.conf"), """
                ClusterName=lab
                SlurmctldHost=@HOST(127.0.0.1)
                SlurmctldPort=%d
                SrunPortRange=%d-%d
                CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
                SlurmUser=root
                AuthInfo=socket=@DIR/munge.sock
                StateSaveLocation=@DIR/state
                SlurmdSpoolDir=@DIR/spool/%%n
                SlurmctldPidFile=@DIR/ctld.pid
                SlurmdPidFile=@DIR/%%n.pid
                SlurmctldLogFile=@DIR/ctld.log
                SlurmdLogFile=@DIR/%%n.log
                ProctrackType=proctrack/linuxproc
                TaskPlugin=task/none
                MpiDefault=none
                SelectType=select/cons_tres
                SelectTypeParameters=CR_CPU
                SlurmdParameters=config_overrides
                SchedulerParameters=batch_sched_delay=0,sched_interval=1
                PreemptType=preempt/partition_prio
                PreemptMode=CANCEL
                GresTypes=gpu
                NodeName=n1 NodeHostname=@HOST NodeAddr=127.0.0.1 Port=%d CPUs=4 Gres=gpu:2
                NodeName=n2 NodeHostname=@HOST NodeAddr=127.0.0.1 Port=%d CPUs=4 Gres=gpu:2
                PartitionName=gpu Nodes=n[1-2] Default=YES State=UP
                PartitionName=urgent Nodes=n[1-2] State=UP PriorityTier=9
                """.formatted(port, port + 10, port + PORTS_EACH - 1, port + 1, port + 2)
                        .replace("@HOST", host)
                        .replace("@DIR", dir.toString()));
    }

    /** Each node sees GPUs of its own: GPU-n1a and GPU-n1b on n1. */
    private void installGpus() throws Exception {
        Path state = FakeGpus.install(box, 2).state();
        for (String node : nodes.keySet()) {
            box.bash("cp -r " + state + " " + state + node + " && sed -i s/GPU-/GPU-" + node + "/ " + state + node
                            + "/list")
                    .exits(0);
        }
        box.bash("sed -i 's|CARDS=[^ ]*|&$SLURMD_NODENAME|' " + box.bin + "/nvidia-smi")
                .exits(0);
    }
}
