#!/usr/bin/env bash
# One, two and three ranks share five experts and give the same bits, and a rank with other weights is refused.
# shellcheck source=tests/end_to_end/ranks.sh
source "$(dirname "$0")/ranks.sh"

fixture=$root/tests/fixtures/granitemoe
"$moecc" "$fixture/model" --mpi -o spread.c
clang_with "--cflags --libs moecc-mpi" -O1 -march=native spread.c -o spread

"${launch[@]}" -n 1 ./spread logits --input "$fixture/input.json" -o alone.npy
bits_compare "$fixture/input.json" alone.npy 2 --threads 2
bits_compare "$fixture/input.json" alone.npy 3 --threads 1 --chunk 1

cp -r "$fixture/model" other
byte_flip other/model.safetensors $(($(stat -c %s other/model.safetensors) - 1))
refuses 1 "rank 1 on *other/model.safetensors: has changed" ranks_run "./spread bench" "./spread bench --weights other"

refuses 2 "--mpi needs an executable" "$moecc" "$example" --mpi -o libmodel.so
