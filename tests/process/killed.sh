#!/bin/sh
# killed.sh COMMAND...: runs a job that prints the shared files Seam mapped and then kills itself.
set -eu
files=$("$@" | sed -n 's/^mapped //p')
[ -n "$files" ] || { echo "The job mapped no shared memory."; exit 1; }
printf '%s\n' "$files" | while read -r file; do
  [ ! -e "$file" ] || { echo "Left behind: $file"; exit 1; }
done
