# For a large golden set: four jobs ask the model, and a last one gives the one verdict and comment.
name: promptreg
on: [pull_request, merge_group]
permissions: {}
concurrency:
  group: promptreg-${{ github.ref }}
  cancel-in-progress: true
jobs:
  ask:
    runs-on: ubuntu-latest
    permissions: { contents: read }
    strategy:
      fail-fast: false
      matrix: { shard: [1, 2, 3, 4] }
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - uses: OWNER/promptreg-action@COMMIT # zizmor: ignore[unpinned-uses] fill in OWNER and COMMIT
        with:
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
          answers: ${{ runner.temp }}/answers
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: promptreg-answers-${{ matrix.shard }}
          path: ${{ runner.temp }}/answers
          retention-days: 1
          overwrite: true
  prompts:
    needs: ask
    if: ${{ !cancelled() }} # a shard that failed costs only its calls
    runs-on: ubuntu-latest
    permissions: { contents: read, pull-requests: write, statuses: write }
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        continue-on-error: true
        with:
          pattern: promptreg-answers-*
          path: ${{ runner.temp }}/answers
      - uses: OWNER/promptreg-action@COMMIT # zizmor: ignore[unpinned-uses] fill in OWNER and COMMIT
        with:
          answers: ${{ runner.temp }}/answers
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
