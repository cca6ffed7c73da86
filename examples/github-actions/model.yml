# Builds a model twice, in different folders, and publishes it if both builds have the same hash.
# Copy it to .github/workflows/ in a repository that holds moecc, and set MODEL to your checkpoint.
name: Build the model

on: [push, workflow_dispatch]

permissions:
  contents: read

env:
  MODEL: examples/tiny-moe

jobs:
  model:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4

      - name: Install moecc
        run: |
          examples/setup.sh build
          cmake -S . -B out/build -G Ninja -DBUILD_TESTING=OFF
          cmake --build out/build
          sudo cmake --install out/build

      - name: Build twice and compare
        run: |
          mkdir -p out/first out/second/elsewhere
          moecc "$MODEL" --quant q8 --embed -o out/first/model
          moecc "$MODEL" --quant q8 --embed -o out/second/elsewhere/model
          (cd out/first && sha256sum model | tee model.sha256)
          (cd out/second/elsewhere && sha256sum --check ../../first/model.sha256)

      - name: Try it
        run: |
          out/first/model info --verify
          out/first/model generate "Once upon a time" --max-tokens 20

      - uses: actions/upload-artifact@v4
        with:
          name: model
          path: out/first/
