# Builds and tests the program on each platform. For a tag, it attaches the packages to a draft release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      PROGRAM: target/${{ matrix.target }}/dist/codex-peek${{ matrix.suffix }}
      # Otherwise the program would need a runtime library that not every Windows has.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
      CC_aarch64_unknown_linux_musl: musl-gcc
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 26
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install the compilers
        run: |
          rustup toolchain install 1.100 --profile minimal --target "$TARGET"
          rustup default 1.100
          if [[ $RUNNER_OS == Linux ]]; then sudo apt-get update && sudo apt-get install --yes musl-tools; fi
      - name: Test
        run: cargo test --locked --workspace --target "$TARGET"
      - name: Build
        run: cargo build --locked --package codex-peek --profile dist --target "$TARGET"
      - name: Install each package and gate a turn
        run: python packaging/try_installs.py "$TARGET" "$PROGRAM"
      - name: Pack
        run: python packaging/pack.py "$TARGET" "$PROGRAM" packages
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: packages

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: builds
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        # Every build has the same npm launcher, so one copy of it is kept.
        run: |
          mkdir packages
          for build in builds/*; do cp "$build"/* packages; done
          (cd packages && sha256sum -- *) >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "$GITHUB_REF_NAME" packages/* SHA256SUMS
