#!/usr/bin/env bash
# Runs docs/examples/saxpy on this machine, with every backend that can be built and run here.
# Its arguments go to "gpufleet run".
set -eu
scripts=$(dirname "$0")
root=$(CDPATH='' cd "$scripts/.." && pwd)
lab=$root/target/example

# gpufleet tests commits, so the example gets a repository of its own.
mkdir -p "$lab/saxpy"
cp -R "$root/docs/examples/saxpy/." "$lab/saxpy"
in_example() { git -C "$lab/saxpy" -c user.name=example -c user.email=example@localhost -c commit.gpgsign=false "$@"; }
in_example init --quiet 2>/dev/null
in_example add --all
in_example diff --cached --quiet || in_example commit --quiet --no-verify --message 'The saxpy example'

backends=cpu
probe=$lab/opencl-probe
if bash "$lab/saxpy/build-opencl.sh" "$probe" >/dev/null 2>&1 && "$probe" 1 1 >/dev/null 2>&1; then
  backends+=" opencl"
fi
if nvidia-smi >/dev/null 2>&1 && PATH=$PATH:/usr/local/cuda/bin command -v nvcc >/dev/null; then
  backends+=" cuda"
fi

cat > "$lab/remoteTesting.conf" <<CONF
SERVERS=local
FORK=saxpy
BRANCH=HEAD
BACKENDS=$backends
REMOTE_PATH="$lab/checkout"
RECIPE=saxpy/gpufleet.conf
CONF
exec "$scripts/gpufleet" run -c "${lab#"$PWD"/}/remoteTesting.conf" "$@"
