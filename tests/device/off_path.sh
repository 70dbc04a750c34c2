#!/usr/bin/env bash
# Usage: off_path.sh DEVICE_COMPILE NVRTC_FOLDER
# With the loader's cache off, the real NVRTC must be found, and compile, where a toolkit, conda and
# pip put it.
set -euo pipefail
root=$(mktemp -d)
trap 'rm -r "$root"' EXIT
loader=$(readelf -l "$1" | sed -n 's/.*interpreter: \(.*\)]/\1/p')

for place in CUDA_HOME:lib64 CONDA_PREFIX:lib VIRTUAL_ENV:lib/python3.12/site-packages/nvidia/cu13/lib; do
  variable=${place%:*}
  folder=$root/$variable/${place#*:}
  mkdir -p "$folder"
  ln -s "$2"/libnvrtc*.so.* "$folder"
  env -i "$variable=$root/$variable" LD_DEBUG=files LD_DEBUG_OUTPUT="$root/$variable/log" \
    "$loader" --inhibit-cache "$1" first nvrtc 90
  grep -h "calling init: $folder/libnvrtc-builtins" "$root/$variable"/log.*
done
