# Runs this action on its own examples.
name: examples
on: [pull_request, merge_group]
permissions: {}
concurrency:
  group: examples-${{ github.ref }}
  cancel-in-progress: true
jobs:
  example:
    runs-on: ubuntu-latest
    permissions: { contents: read, pull-requests: write, statuses: write }
    strategy:
      fail-fast: false
      matrix:
        include:
          - { example: rag-intent, extras: "" }
          - { example: bank-router, extras: local }
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - uses: ./ # zizmor: ignore[self-repository] actionlint does not know the newer form
        with:
          config: examples/${{ matrix.example }}/promptreg.yaml
          extras: ${{ matrix.extras }}
