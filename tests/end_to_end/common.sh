# shellcheck shell=bash disable=SC2034
# Sourced by a test that is given moecc. It moves into a scratch folder, which is removed at the end.
set -euo pipefail

moecc=$(realpath "$1")
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
example=$root/examples/tiny-moe
scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
trap 'echo "FAILED at ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR
cd "$scratch"

fail() {
    echo "FAILED at ${BASH_SOURCE[-1]}:${BASH_LINENO[-2]}: $*" >&2
    exit 1
}

# refuses STATUS PATTERN COMMAND...: the command ends with that status, and its error matches the glob pattern.
refuses() {
    local wanted=$1 pattern=$2 status=0 message
    shift 2
    message=$("$@" 2>&1 >/dev/null) || status=$?
    # shellcheck disable=SC2053
    [[ $status == "$wanted" && $message == *$pattern* ]] ||
        fail "expected status $wanted and '$pattern' from: $*; got $status: $message"
}

# same_text ACTUAL EXPECTED: they are equal, and not empty.
same_text() {
    [[ -n $2 && $1 == "$2" ]] || fail "expected '$2', got '$1'"
}

# greedy_text PROGRAM...: what a build of the example model writes for a fixed prompt.
greedy_prompt="And the king said"
greedy_tokens=12
greedy_text() {
    "$@" generate "$greedy_prompt" --temperature 0 --max-tokens "$greedy_tokens"
}

# checked_program_build CHECK NAME CHECKPOINT [FLAG...]: links a model with CHECK.c, which has the main function.
checked_program_build() {
    local compile_flags link_flags
    read -ra compile_flags < <(PKG_CONFIG_PATH=${moecc%/*} pkg-config --cflags moecc cmocka)
    read -ra link_flags < <(PKG_CONFIG_PATH=${moecc%/*} pkg-config --libs moecc cmocka)
    [[ -f $1.o ]] || clang -g -Wall -Wextra -Werror "${compile_flags[@]}" -c "$root/tests/end_to_end/$1.c"
    "$moecc" "${@:3}" -o "$2.c"
    clang -O1 -march=native "${compile_flags[@]}" "$2.c" "$1.o" "${link_flags[@]}" -o "$2" \
        -Wl,--wrap={malloc,calloc,realloc,reallocarray,aligned_alloc,strdup}
}

# byte_flip FILE OFFSET
byte_flip() {
    local byte
    byte=$(od -An -tu1 -j "$2" -N 1 "$1")
    printf '%b' "\\0$(printf %o $((byte ^ 1)))" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# wait_until COMMAND...
wait_until() {
    for _ in {1..1000}; do
        "$@" && return
        sleep 0.02
    done
    fail "gave up waiting for: $*"
}
