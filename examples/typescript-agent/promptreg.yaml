suites:
  assistant:
    app: {run: tsx cli.ts} # its tools run for real
    golden: golden.yaml
