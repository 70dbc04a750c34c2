#!/usr/bin/env bash
# simulate.sh SMPIRUN PROGRAM RANKS...: runs a job of each size, with four ranks to a node. Prints
# the costs, and fails if they grow too fast from the first job to a later one.
set -euo pipefail
smpirun=$1 program=$2
shift 2
platform=$(realpath "$(dirname "$0")/cluster.xml")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
ulimit -n "$(ulimit -Hn)" # one process holds the shared memory of all ranks

# SimGrid searches a list of all buffered sends whenever one ends, and its own all-gather has every
# rank send to every other. So nothing is buffered, which also shows that Seam does not rely on it.
quick=(--cfg=smpi/send-is-detached-thresh:0 --cfg=smpi/allreduce:rdb --cfg=smpi/allgather:bruck
  --cfg=smpi/barrier:ompi_bruck --cfg=smpi/simulate-computation:no --cfg=network/model:CM02
  --cfg=smpi/grow-injected-times:no --cfg=smpi/iprobe:0 --cfg=contexts/stack-size:1024)

for ranks in "$@"; do
  for ((rank = 0; rank < ranks; rank++)); do echo "node$((rank / 4))"; done >hosts
  TMPDIR=$work "$smpirun" -np "$ranks" -platform "$platform" -hostfile hosts \
    --log=root.thres:error "${quick[@]}" "$program"
done | awk -v jobs=$# '
  function stages(ranks) { return ranks <= 1 ? 0 : 1 + stages(ranks / 2) }
  function complain(what) { print "  too many " what; failed = 1 }
  function limit(column, what, factor) {
    if ($column > first[$2, column] * factor) complain(what)
  }
  BEGIN {
    format = "%5s %-9s %9s %9s %12s %9s %9s %9s %9s %11s\n"
    printf format, "ranks", "plan", "messages", "bytes", "collectives", "kept", "peak", "exchange",
      "its bytes", "mean bytes"
  }
  $1 == "verified" { verified++; next }
  NF != 10 { print; next }
  {
    printf format, $1, $2, $3, $4, $5, $6, $7, $8, $9, $10
    if (!(($2, 1) in first)) for (i = 1; i <= NF; i++) first[$2, i] = $i
    limit(3, "set-up messages", stages($1) / stages(first[$2, 1]))
    limit(10, "set-up bytes", 1.05 * log($1) / log(first[$2, 1]))
    if ($4 > 2 * $10) complain("set-up bytes on one rank") # a hash spreads them, not quite evenly
    limit(5, "collective calls", 1)
    if ($2 == "context") next # its collectives keep a little for each node
    limit(6, "bytes kept", 1.05)
    limit(7, "bytes at the peak", 1.5)
    if ($9 > first["gs", 9]) complain("bytes in an exchange")
    if ($8 > 26) complain("messages in an exchange with 26 peers")
  }
  END { exit failed || verified != jobs }'
