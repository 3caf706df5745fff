#!/usr/bin/env bash
# Builds gpufleet and installs it under a prefix. It needs no root, and the checkout is not needed afterwards.
set -eu

usage() { echo "Usage: install.sh [[--prefix] DIR]    (default: \$PREFIX, or ~/.local)"; }
prefix=${PREFIX:-$HOME/.local}
case $#:${1-} in
  0:) ;;
  1:--prefix=?*) prefix=${1#*=} ;;
  2:--prefix) prefix=$2 ;;
  1:-h | 1:--help) usage; exit 0 ;;
  1:[!-]*) prefix=$1 ;;
  *) usage >&2; exit 2 ;;
esac
mkdir -p "$prefix"
prefix=$(CDPATH='' cd "$prefix" && pwd)

CDPATH='' cd "$(dirname "$0")/.."
echo "Building gpufleet..."
mvn --batch-mode --quiet -Dmaven.test.skip package

# Folders of the prefix that exist keep their owner and mode.
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
tar -xzf orchestrator/target/gpufleet-*.tar.gz -C "$stage" --strip-components=1
# A run that is using the old jar keeps it.
rm -f "$prefix/lib/gpufleet/gpufleet.jar"
cp -R "$stage"/* "$prefix"

echo "Installed $prefix/bin/gpufleet"
case :$PATH: in *:"$prefix/bin":*) ;; *) echo "Add $prefix/bin to your PATH." ;; esac
