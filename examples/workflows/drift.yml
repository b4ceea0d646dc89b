# Asks the model afresh once a week, and fails if a category has fallen too far below the committed pin.
name: promptreg drift
on:
  schedule:
    - cron: "17 6 * * 1"
permissions: {}
jobs:
  drift:
    runs-on: ubuntu-latest
    permissions: { contents: read, statuses: write }
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - uses: OWNER/promptreg-action@COMMIT # zizmor: ignore[unpinned-uses] fill in OWNER and COMMIT
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
