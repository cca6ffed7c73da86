#!/usr/bin/env bash
# A model whose activations outgrow f16, and whose head has more rows than its tokenizer has tokens.
# shellcheck source=tests/end_to_end/common.sh
source "$(dirname "$0")/common.sh"

python3 "$root/tests/end_to_end/outliers.py" "$moecc" "$(PKG_CONFIG_PATH=${moecc%/*} pkg-config --cflags --libs moecc)"
