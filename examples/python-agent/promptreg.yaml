suites:
  assistant:
    app: {call: agent.py:answer} # its tools run for real
    golden: golden.yaml
