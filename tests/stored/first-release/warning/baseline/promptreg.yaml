suites:
  router:
    prompt: prompt.md
    golden: golden.jsonl
    model:
      provider: openai
      name: toy
      base_url: http://127.0.0.1:45253/v1
      concurrency: 1
    critical:
    - fraud
    threshold: 0.1
    thresholds:
      overall: 0.2
