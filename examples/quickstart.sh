#!/usr/bin/env bash
# Installs what is missing, builds moecc, compiles a model into out/model, and prints its text.
set -euo pipefail

if [[ $# -gt 2 || ${1:-} == -* ]]; then
    echo "usage: $0 [MODEL [PROMPT]]" >&2
    exit 2
fi
root=$(dirname "$0")/..
model=${1:-$root/examples/tiny-moe}
prompt=${2:-Once upon a time}
(($# > 0)) || prompt="And the king said" # The example model knows one book.

"$root/examples/setup.sh" build
CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$root/out/build" --log-level=WARNING >&2
cmake --build "$root/out/build" --target moecc --parallel "$(nproc)" >&2

"$root/out/build/moecc" "$model" -o "$root/out/model"
"$root/out/model" generate --max-tokens 100 -- "$prompt"
