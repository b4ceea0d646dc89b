# Runs the quick tests on each operating system.
name: tests
on:
  pull_request:
  merge_group:
  push:
    branches: [main]
permissions: {}
concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true
jobs:
  quick:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    permissions: { contents: read }
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with: { python-version: "3.13" }
      - run: python scripts/test.py
