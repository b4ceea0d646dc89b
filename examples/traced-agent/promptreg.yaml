suites:
  support:
    prompt: prompt.md
    golden: golden.yaml
    model:
      provider: python
      name: agent.py:answer
      params: {max_words: 40}
