#!/usr/bin/env bash
# growth.sh PROGRAM RANKS...: simulates a job of each size, with four ranks to a node. Prints the
# costs, and fails if they grow too fast from the first job to a later one.
set -euo pipefail
program=$1
shift
for ranks in "$@"; do
  RANKS_PER_NODE=4 bash "$(dirname "$0")/../../scripts/simulate" "$ranks" "$program"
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
    # Which ranks fold crowded ids changes in steps, so the busiest one grows unevenly.
    if ($2 == "planes" || $2 == "flagged") {
      for (i = 3; i <= NF; i++)
        limit(i, "in column " i, (i == 5 ? 1 : 1.5 * log($1) / log(first[$2, 1])))
      if ($8 > 3 * stages($1)) complain("messages in an exchange along the tree")
      next
    }
    # A context also takes a step for each doubling of the nodes, which are fewer than the ranks.
    limit(3, "set-up messages", ($2 == "context" ? 1.05 : 1) * stages($1) / stages(first[$2, 1]))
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
