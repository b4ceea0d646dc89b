# For pull requests from branches of your own repository, and for a merge queue.
name: promptreg
on: [pull_request, merge_group] # no paths filter: a required check must report on every pull request
permissions: {}
concurrency:
  group: promptreg-${{ github.ref }}
  cancel-in-progress: true
jobs:
  prompts:
    runs-on: ubuntu-latest
    permissions: { contents: read, pull-requests: write, statuses: write }
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - uses: OWNER/promptreg-action@COMMIT # zizmor: ignore[unpinned-uses] fill in OWNER and COMMIT
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
