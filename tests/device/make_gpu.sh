#!/usr/bin/env bash
# Usage: tests/device/make_gpu.sh BUILD PYTHON
# Runs `make gpu` on PoCL and on the stand-in, in a folder that has built device_programs.
set -euo pipefail
cd "$(dirname "$0")/../.."
build=$(realpath "$1")
here=$build/tests/device
export PYTHON=$2 BENCH_FLAGS="box:3 --time 0" OMPI_MCA_mpi_yield_when_idle=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader

expect() {
  for line in "$@"; do
    grep -Eq "^$line" "$build/gpu-report.txt" && continue
    cat "$build/gpu-report.txt"
    echo "The report lacks: $line"
    exit 1
  done
}

XDG_CACHE_HOME=$build/cache POCL_CACHE_DIR=$here/pocl OCL_ICD_VENDORS=/etc/OpenCL/vendors \
  make gpu BUILD="$build" DEVICE=opencl || true
expect "Seam on opencl: 0 failed" "ok +check on 2 ranks" "ok +benchmark" "ok +conformance" \
  "ok +inner products" "box:3 "

# A sanitizer that finds a fault, and an unusable benchmark mesh before it, must not end the run.
rm -rf "$here/empty_cache"
mkdir -p "$here/bin"
printf '#!/bin/sh\necho "a fault of the stand-in"; exit 1\n' >"$here/bin/compute-sanitizer"
chmod +x "$here/bin/compute-sanitizer"
if BENCH_FLAGS=no-such-mesh PATH=$here/bin:$PATH PYTHONPATH=$PWD/tests/device/stand_in \
  PYTHONDONTWRITEBYTECODE=1 LD_LIBRARY_PATH=$here/stand_in XDG_CACHE_HOME=$here/empty_cache \
  make gpu BUILD="$build" DEVICE=cuda; then
  echo "make gpu passed in spite of a failure"
  exit 1
fi
expect "Seam on cuda: 2 failed" "FAILED +benchmark" "FAILED +compute-sanitizer" "a fault of the" \
  "ok +collectives in a kernel" "ok +transport ipc" "ok +transport nccl" "ok +transport nvshmem" \
  "skipped +transport device-mpi .*gpu_aware_mpi" "CuPy on rank 1: right" "ok +conformance" \
  "ok +inner products"
echo "make gpu reported just the two failures that were planted"
