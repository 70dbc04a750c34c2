#!/usr/bin/env bash
# growth_of_patterns.sh BENCHMARK RANKS...: simulates every pattern of the scale benchmark on each
# number of ranks, with default options. Fails if the busiest rank's messages, bytes or memory grow
# more than 1.5 times as fast as the logarithm of the ranks.
set -euo pipefail
program=$1
shift
for ranks in "$@"; do
  RANKS_PER_NODE=8 bash "$(dirname "$0")/../../scripts/simulate" "$ranks" "$program" \
    --growth --calls 1 --peers none
done | tee /dev/stderr | awk -v jobs=$# '
  function limit(column, what, unit) {
    if ($column <= first[$1, column] * 1.5 * log(ranks / unit) / log(first[$1] / unit)) return
    print $1 " on " ranks " ranks: too many " what
    failed = 1
  }
  $2 == "ranks," { ranks = $1 }
  $2 != "seam#1" { next }
  { rows++ }
  # Among fewer nodes, none has all its neighbours, so the load is not yet that of a larger job.
  $1 ~ /^(halo|mesh|element|coarse|ghosts)$/ && ranks < 27 * 8 { next }
  !($1 in first) {
    first[$1] = ranks
    for (i = 3; i <= NF; i++) first[$1, i] = $i
  }
  {
    # Within a node, a call goes through shared memory.
    limit(6, "messages in a call", 8)
    limit(7, "bytes in a call", 8)
    limit(11, "set-up messages", 1)
    limit(12, "set-up bytes", 1)
    limit(13, "bytes kept", 1)
    limit(14, "bytes at the peak", 1)
  }
  END { exit failed || rows != 9 * jobs }'
