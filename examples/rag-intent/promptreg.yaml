suites:
  intent:
    prompt: prompt.yaml
    golden: golden.yaml
    model:
      provider: python
      name: simulator.py:answer
    critical: [simple_intent, negation]
    known_failures: [comparison]
