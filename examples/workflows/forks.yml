# Runs after pull-request.yml. Give the action there, so that its job does not fail for want of a key:
#   allow-missing-key: ${{ github.event.pull_request.head.repo.fork == true }}
# Judges forks with your key. Their prompts and cases are read as data, and none of their code runs.
# Require the `promptreg` status, not a job: a job that is skipped counts as passed.
name: promptreg (forks)
on: # zizmor: ignore[dangerous-triggers] nothing here checks out or runs the fork
  workflow_run:
    workflows: [promptreg] # the name in pull-request.yml
    types: [completed]
permissions: {}
concurrency:
  group: promptreg-fork-${{ github.event.workflow_run.head_repository.full_name }}-${{ github.event.workflow_run.head_branch }}
  cancel-in-progress: true
jobs:
  fork-prompts:
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.head_repository.full_name != github.repository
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
