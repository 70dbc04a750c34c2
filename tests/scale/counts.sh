#!/usr/bin/env bash
# counts.sh PATTERN MESSAGES KB COMMAND...: runs the scale benchmark, and fails if one of Seam's calls
# sends more than that on all ranks together, or nothing at all.
set -euo pipefail
pattern=$1 messages=$2 kilobytes=$3
shift 3
"$@" "$pattern" --peers none --calls 8 --time 0 |
  awk -v pattern="$pattern" -v messages="$messages" -v kilobytes="$kilobytes" '
    { print }
    $1 == pattern && $2 == "seam#1" { within = $4 > 0 && $4 <= messages && $5 <= kilobytes }
    END { if (!within) print "expected at most", messages, "messages and", kilobytes, "kB"; exit !within }'
