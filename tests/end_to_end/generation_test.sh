#!/usr/bin/env bash
# The engine and the commands, on a text model and on each other kind of state and input.
# shellcheck source=tests/end_to_end/common.sh
source "$(dirname "$0")/common.sh"

program_build() {
    checked_program_build engine_check "$@"
}

program_build text "$example"
./text check
for fixture in lfm2-moe-biased mistral-window t5-tied gptsan; do
    program_build $fixture "$root/tests/fixtures/$fixture/model"
    ./$fixture check
done
program_build dia "$root/tests/fixtures/dia/model" --codec "$root/tests/fixtures/dia/codec"
python3 "$root/tests/end_to_end/commands.py"
