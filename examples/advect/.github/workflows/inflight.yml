# Checks a crate whose build script runs nvcc, on a runner without a GPU. Copy it to the same path in your repository,
# and set the repository variable INFLIGHT_GIT to the URL that you get inflight from.
name: inflight

on: [push, pull_request]

permissions:
  contents: read

jobs:
  races:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      # nvcc needs no driver. Its wheels lack two names that it links with.
      - name: Install MPI and nvcc
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends libclang-dev libopenmpi-dev openmpi-bin
          python3 -m pip install --target "$RUNNER_TEMP/cuda" 'cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]==13.0.*'
          cd "$RUNNER_TEMP/cuda/nvidia/cu13"
          ln -s lib lib64
          ln -s libcudart.so.13 lib/libcudart.so
          echo "$PWD/bin" >>"$GITHUB_PATH"
      - uses: Swatinem/rust-cache@v2
      - name: Install inflight
        env:
          INFLIGHT_GIT: ${{ vars.INFLIGHT_GIT }}
        run: cargo install --locked --git "$INFLIGHT_GIT" cargo-inflight
      # Lints, builds with PTX and lines, and runs on ranks of the simulator.
      - run: cargo inflight confirm --device sim --features cuda --bin advect_fixed -n 2,3 --provoke --format github
