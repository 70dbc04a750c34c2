#!/bin/sh
# symbols.sh NM LIBRARY HEADER: the library exports the header's functions and nothing else.
set -eu
exported=$("$1" -D --defined-only --format=just-symbols "$2" | sed 's/@.*//' | sort)
declared=$(sed -n 's/^SEAM_API[^(]*[ *]\(seam_[a-z0-9_]*\)(.*/\1/p' "$3" | sort)
[ -n "$declared" ] && [ "$exported" = "$declared" ] && exit 0
echo "Exported or declared, but not both:"
printf '%s\n%s\n' "$exported" "$declared" | sort | uniq -u
exit 1
