#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the tests. Arguments go to ctest.
set -euo pipefail
cd "$(dirname "$0")/.."

examples/setup.sh build test
if ! cmp -s tests/requirements.txt out/venv/requirements.txt; then
    python3 -m venv --clear out/venv
    out/venv/bin/pip install --quiet -r tests/requirements.txt
    cp tests/requirements.txt out/venv/
fi
export PATH=$PWD/out/venv/bin:$PATH

CMAKE_GENERATOR=Ninja cmake -S . -B out/build --log-level=WARNING
cmake --build out/build --parallel "$(nproc)"
ctest --test-dir out/build --parallel "$(nproc)" --output-on-failure "$@"
