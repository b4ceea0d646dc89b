# Beside pull-request.yml, whose job then needs:  if: ${{ !github.event.pull_request.head.repo.fork }}
# Judges forks with your key. Their prompts and cases are read as data, and none of their code runs.
# Require the `promptreg` status, not a job: a job that is skipped counts as passed.
name: promptreg (forks)
on: pull_request_target # zizmor: ignore[dangerous-triggers] nothing here checks out or runs the fork
permissions: {}
concurrency:
  group: promptreg-fork-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  fork-prompts:
    if: github.event.pull_request.head.repo.fork
    runs-on: ubuntu-latest
    timeout-minutes: 20
    environment: forks # give it required reviewers, so that strangers cannot spend your key unasked
    permissions: { contents: read, pull-requests: write, statuses: write }
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false } # never set `ref` here
      - uses: OWNER/promptreg-action@COMMIT # zizmor: ignore[unpinned-uses] fill in OWNER and COMMIT
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
