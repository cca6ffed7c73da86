#!/usr/bin/env bash
# Every kind of thread at work, for a moecc built with MOECC_SANITIZE=thread. A report fails its program.
# shellcheck source=tests/end_to_end/common.sh
source "$(dirname "$0")/common.sh"
tests=$root/tests/end_to_end
dia=$root/tests/fixtures/dia

# The compiler's libomp is not instrumented, and its own locks would be reported. Programs need no such excuse.
export TSAN_OPTIONS=ignore_noninstrumented_modules=1
python3 "$tests/chat_model.py" "$example" folder
"$moecc" folder --quant q8 -o model
"$moecc" "$dia/model" --codec "$dia/codec" -o speaker
checked_program_build paging_check paging "$root/tests/fixtures/jetmoe/model"
unset TSAN_OPTIONS

python3 "$tests/server_soak.py" ./model 200 --threads 3
./model generate "$greedy_prompt" --max-tokens 50 --threads 3
./speaker speak "[S1] Hi." --max-tokens 40 --threads 3 -o speech.wav
./paging
