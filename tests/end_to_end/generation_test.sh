#!/usr/bin/env bash
# The engine and the commands, on a text model and on each other kind of state and input.
# shellcheck source=tests/end_to_end/common.sh
source "$(dirname "$0")/common.sh"

export PKG_CONFIG_PATH=${moecc%/*}
read -ra compile_flags < <(pkg-config --cflags moecc cmocka)
read -ra link_flags < <(pkg-config --libs moecc cmocka)
clang -g -Wall -Wextra -Werror "${compile_flags[@]}" -c "$root/tests/end_to_end/engine_check.c"

# program_build NAME CHECKPOINT [FLAG...]
program_build() {
    "$moecc" "${@:2}" -o "$1.c"
    clang -O1 -march=native "${compile_flags[@]}" "$1.c" engine_check.o "${link_flags[@]}" -o "$1" \
        -Wl,--wrap={malloc,calloc,realloc,reallocarray,aligned_alloc,strdup}
}

program_build text "$example"
./text check
for fixture in lfm2-moe-biased mistral-window t5-tied gptsan; do
    program_build $fixture "$root/tests/fixtures/$fixture/model"
    ./$fixture check
done
program_build dia "$root/tests/fixtures/dia/model" --codec "$root/tests/fixtures/dia/codec"
python3 "$root/tests/end_to_end/commands.py"
