# shellcheck shell=bash disable=SC2034,SC2154
# The end of the script that Slurm runs on a compute node, for the build or for one shard. Given: agent.
checkout=$1
part=${2:-shard-$SLURM_ARRAY_TASK_ID}
node=${SLURMD_NODENAME:-$HOSTNAME}

# A shared file system may show the login node's files late.
for ((tries = 0; tries < 120; tries++)); do
  [ -s "$job/job.json" ] && [ -s "$base/agent/$agent" ] && break
  sleep 1
done

# Some sites requeue a job whatever it asked for. Only the first start gets the folder.
mkdir -m 700 "$job/$part" || exit
find_java || { echo "$node has no Java 17 or later; name one that the nodes have with JAVA="; exit 1; }

# An AMD node's image may have nvidia-smi too.
if [ -n "${ROCR_VISIBLE_DEVICES-}" ] && [ ! -e /dev/nvidiactl ] && ! nvidia-smi --query-gpu=uuid --format=csv,noheader > /dev/null 2>&1; then
  # Slurm sets every vendor's mask, and HIP would apply one within the other.
  granted=$ROCR_VISIBLE_DEVICES
  unset CUDA_VISIBLE_DEVICES GPU_DEVICE_ORDINAL
  export GPUFLEET_GRANT=ROCR_VISIBLE_DEVICES=$granted
elif [ -n "${CUDA_VISIBLE_DEVICES+set}" ] || scontrol show node "$node" 2>/dev/null | grep -q 'Gres=.*gpu'; then
  # Where Slurm hands out GPUs and has granted none, none may be used. Its numbers are in the order of the bus.
  granted=${CUDA_VISIBLE_DEVICES-}
  export CUDA_VISIBLE_DEVICES=$granted CUDA_DEVICE_ORDER=${CUDA_DEVICE_ORDER:-PCI_BUS_ID}
  export GPUFLEET_GRANT=CUDA_VISIBLE_DEVICES=$granted
fi

# As many units at once as there are CPUs or GPUs. A unit that spans nodes has the allocation to itself.
IFS=, read -r -a cards <<< "${granted-}"
width=${SLURM_CPUS_ON_NODE:-1}
((${#cards[@]} > width)) && width=${#cards[@]}
((${SLURM_JOB_NUM_NODES:-1} > 1)) && width=1

export GPUFLEET_LOGIN_LC_ALL=${LC_ALL-}
LC_ALL=$agent_locale exec "$java" -Xlog:disable -XX:TieredStopAtLevel=1 -XX:-UsePerfData -XX:+UseSerialGC -Xmx1g "-XX:ActiveProcessorCount=$width" \
  -Dfile.encoding=UTF-8 "-Dgpufleet.host=$node" "-Dgpufleet.node=$node" -jar "$base/agent/$agent" "$job" "$checkout" "$part"
