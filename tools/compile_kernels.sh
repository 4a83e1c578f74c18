#!/bin/sh
# Rebuilds the PTX that is kept beside the CUDA source of the demo and the examples. Needs nvcc (or $NVCC).
set -eu
cd "$(dirname "$0")/.."

for kernels in crates/cli/src/demo/kernels crates/cardless/examples/kernels; do
    # Without fusing, each operation names its rounding and every device computes the same bits.
    "${NVCC:-nvcc}" --ptx --gpu-architecture=compute_75 --fmad=false "$kernels.cu" -o "$kernels.ptx"
    # Nothing newer than PTX 7.0 is used, and saying so lets older drivers load it.
    sed -i -e 's/^\.version .*/.version 7.0/' -e '/^[[:space:]]*\/\//d' -e '/^$/d' "$kernels.ptx"
    sed -n 's|^// PTX: ||p' "$kernels.cu" | sed -i '/^\.address_size/r /dev/stdin' "$kernels.ptx"
done
