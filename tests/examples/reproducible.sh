#!/usr/bin/env bash
# Usage: reproducible.sh SEAM POISSON MPIEXEC FLAG...
# The reproducible solve prints the same iterations and bits on 1 to 8 ranks, under random
# partitions, with each transport and instruction set. FLAG... ends before the count of ranks.
set -euo pipefail
seam=$1 poisson=$2
shift 2

# Prints what can run here, from under a heading of `seam info`.
usable() {
  local heading=$1
  shift
  "$@" 2 "$seam" info | awk -v heading="$heading" '
    /^[A-Z]/ { inside = index($0, heading) == 1; next }
    inside && !/unusable/ && sub(/^[* ] /, "") { print $1 }'
}
mapfile -t transports < <(usable Transport "$@")
mapfile -t isas < <(usable Instruction "$@")
((${#transports[@]} > 1 && ${#isas[@]} > 0))

expected=$("$@" 1 "$poisson" --reproducible)
echo "$expected"
for ((run = 0; run < 8 || run < ${#transports[@]}; run++)); do
  ranks=$((8 - run % 8))
  options="transport=${transports[run % ${#transports[@]}]} isa=${isas[run % ${#isas[@]}]}"
  options+=" ranks_per_node=$((run % 4 + 1))"
  echo "$ranks ranks, $options"
  got=$(SEAM_OPTIONS=$options "$@" $ranks "$poisson" --reproducible --scatter=$run)
  diff <(echo "$expected") <(echo "$got")
done

# The comparison can fail: plain sums do depend on the partition.
alone=$("$@" 1 "$poisson")
scattered=$("$@" 2 "$poisson" --scatter=1)
[[ $alone != "$scattered" ]]
