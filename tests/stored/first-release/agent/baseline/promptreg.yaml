suites:
  router:
    prompt: prompt.md
    golden: golden.jsonl
    model:
      provider: python
      name: agent.py:answer
    repeat: 2
