suites:
  router:
    prompt: prompt.md
    golden: golden.jsonl
    model:
      provider: openai
      name: toy
      base_url: http://127.0.0.1:46519/v1
      concurrency: 1
    redact:
      patterns:
      - \d{16}
    checks:
    - any_of: rude
      not: true
