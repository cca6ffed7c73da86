# shellcheck shell=bash
# Sourced in place of common.sh by a test that runs MPI ranks, all on this machine's loopback.
# shellcheck source=tests/end_to_end/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

if [[ ! -e ${moecc%/*}/moecc-mpi.pc ]]; then
    echo "skipped: moecc was built without Open MPI"
    exit 77
fi

export OMPI_MCA_oob_tcp_if_include=lo # Open MPI 5 refuses this as a flag.
launch=(timeout 300 mpirun --allow-run-as-root --oversubscribe --bind-to none --stdin none
    --mca mpi_yield_when_idle 1 --mca pml ob1 --mca btl 'self,tcp' --mca btl_tcp_if_include lo)

# ranks_run COMMAND...: one rank for each shell command. Open MPI 5.0.7 crashes on its own syntax for this.
ranks_run() {
    # shellcheck disable=SC2016
    "${launch[@]}" -n $# sh -c 'shift "$OMPI_COMM_WORLD_RANK" && eval "$1"' sh "$@"
}

# bits_compare INPUT EXPECTED RANKS [FLAG...]: that many ranks of ./spread write the logits in the file EXPECTED.
bits_compare() {
    rm -f spread.npy
    "${launch[@]}" -n "$3" ./spread logits --input "$1" -o spread.npy "${@:4}"
    cmp "$2" spread.npy || fail "the bits change with $3 ranks ${*:4}"
}
