#!/usr/bin/env bash
# Runs one case on the backend's program, $SAXPY, and compares the sum that it prints with the case's.
set -eu
n='' a='' sum=''
# shellcheck source=/dev/null
source "$1"
found=$($SAXPY "$n" "$a")
echo "n=$n a=$a: expected $sum, found $found"
[ "$found" = "$sum" ]
