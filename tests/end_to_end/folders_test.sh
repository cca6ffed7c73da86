#!/usr/bin/env bash
# Checkpoint folders as users have them: ordinary ones are read alike, and broken ones are refused by name.
# shellcheck source=tests/end_to_end/common.sh
source "$(dirname "$0")/common.sh"

MOECC=$moecc python3 "$root/tests/end_to_end/folders.py"
