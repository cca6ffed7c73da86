#!/usr/bin/env bash
# Times one greedy answer from mapped weights, from embedded weights, and through the C API.
#
#     shipping.sh build MOECC MODEL FOLDER [FLAG...]
#     shipping.sh time FOLDER [ROUNDS [TOKENS]]
set -euo pipefail
root=$(dirname "$0")/../..
prompt="Write a long story about a lighthouse keeper."

build() {
    local moecc=$1 model=$2 folder=$3
    shift 3
    mkdir -p "$folder"
    "$moecc" "$model" "$@" -o "$folder/mapped"
    "$moecc" "$model" "$@" --embed -o "$folder/embedded"
    "$moecc" "$model" "$@" -o "$folder/libmodel.so"
    clang -O2 -I "$root/runtime/include" "$root/examples/c-api/generate.c" -L "$folder" -lmodel \
        -Wl,-rpath,"$(realpath "$folder")" -o "$folder/client"
}

microseconds() {
    local start=${EPOCHREALTIME/[.,]/}
    "$@" >/dev/null 2>&1
    echo $((${EPOCHREALTIME/[.,]/} - start))
}

# Memory bandwidth drifts, so each round runs all three, and the result is the median of the rounds' ratios.
measure() {
    local folder=$1 rounds=${2:-11} tokens=${3:-128} mapped embedded client
    local words=(generate "$prompt" --temperature 0 --max-tokens "$tokens")
    for ((round = 0; round <= rounds; round++)); do
        embedded=$(microseconds "$folder/embedded" "${words[@]}")
        mapped=$(microseconds "$folder/mapped" "${words[@]}")
        client=$(microseconds "$folder/client" "$prompt" "$tokens")
        ((round == 0)) || echo "$((mapped / 1000)) $((1000 * embedded / mapped)) $((1000 * client / mapped))"
    done >"$folder/rounds.txt"
    local column=1 label
    for label in "mapped, ms" "embedded, per mille of mapped" "C API, per mille of mapped"; do
        echo "$label: $(cut -d ' ' -f $column "$folder/rounds.txt" | sort -n | sed -n "$(((rounds + 1) / 2))p")"
        ((++column))
    done
}

case ${1:-} in
build) build "${@:2}" ;;
time) measure "${@:2}" ;;
*) sed -n '2,5s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
