#!/usr/bin/env bash
# Compiles the OpenCL program to the file $1. CUDA's toolkit serves if it alone has OpenCL's headers.
set -eu
flags=(-I/usr/local/cuda/include -L/usr/local/cuda/lib64 -lOpenCL)
[ "$(uname)" = Darwin ] && flags=(-framework OpenCL)
mkdir -p "$(dirname "$1")"
cc -O2 -o "$1" "$(dirname "$0")/opencl.c" "${flags[@]}"
