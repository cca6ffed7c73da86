#!/usr/bin/env bash
# Runs a command with a file out of the page cache and with limited memory, and says how much it read from disk.
# It needs root, and cgroup version 1 or systemd.
set -euo pipefail

if (($# < 3)); then
    echo "usage: $0 FILE BYTES COMMAND..." >&2
    exit 2
fi
file=$1 limit=$2
shift 2
sync "$file"
dd if="$file" iflag=nocache count=0 status=none

parent=/sys/fs/cgroup/memory$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)
if [[ -d $parent ]]; then
    group=$(mktemp -d "$parent/moecc-XXXXXX")
    trap 'rmdir "$group"' EXIT
    echo "$limit" >"$group/memory.limit_in_bytes"
    (echo $BASHPID >"$group/cgroup.procs" && exec "$@")
else
    systemd-run --quiet --scope --property "MemoryMax=$limit" "$@"
fi
grep '^read_bytes' /proc/$$/io >&2
