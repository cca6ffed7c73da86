# shellcheck shell=bash
# What any installation must be able to do.
# shellcheck source=tests/end_to_end/common.sh
source "$(dirname "$0")/../end_to_end/common.sh"

# installation_check PREFIX: compiles and runs the example both ways, in a copy of examples/.
installation_check() {
    local flags expected
    cp -r "$root/examples" .
    "$1/bin/moecc" examples/tiny-moe -o model
    expected=$(greedy_text ./model)

    "$1/bin/moecc" examples/tiny-moe -o model.c
    read -ra flags < <(pkg-config --cflags --libs moecc)
    clang -O2 -march=native model.c "${flags[@]}"
    same_text "$(greedy_text ./a.out)" "$expected"

    mandoc -T lint -W warning "$1/share/man/man1/moecc.1"
    [[ -s $1/share/bash-completion/completions/moecc ]]
}
