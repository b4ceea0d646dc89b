suites:
  router:
    prompt: prompt.md
    golden: golden.jsonl
    model:
      provider: openai
      name: toy
      base_url: http://127.0.0.1:33651/v1
      concurrency: 1
