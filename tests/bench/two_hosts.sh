#!/usr/bin/env bash
# Runs a program built with --mpi as two ranks, each with its own core, host name and network namespace, and
# says what crossed the link between them. It needs root and iproute2.
set -euo pipefail

# mpirun calls this script back in place of ssh.
if [[ -v MOECC_SECOND_HOST && ${1-} == 10.77.0.2 ]]; then
    exec ip netns exec "$MOECC_SECOND_HOST" taskset -c 1 unshare --uts sh -c "hostname second; ${*:2}"
elif (($# == 0)); then
    echo "usage: $0 PROGRAM ARGUMENT..." >&2
    exit 2
fi

first=moecc-$$-1 second=moecc-$$-2
trap 'ip netns delete $first; ip netns delete $second' EXIT
ip netns add $first
ip netns add $second
ip link add wire netns $first type veth peer name wire netns $second
for host in $first $second; do
    ip -n "$host" address add "10.77.0.${host##*-}/24" dev wire
    ip -n "$host" link set wire up
    ip -n "$host" link set lo up
    # Debian's default. BBR paces each burst of replies as if the link were slow.
    ip -n "$host" route replace 10.77.0.0/24 dev wire congctl cubic
done

MOECC_SECOND_HOST=$second ip netns exec $first taskset -c 0 mpirun --allow-run-as-root --bind-to none \
    --mca plm_rsh_agent "$(realpath "$0")" --mca pml ob1 --mca btl self,tcp --host 10.77.0.1,10.77.0.2 "$@"
ip -n $first -statistics link show wire >&2
