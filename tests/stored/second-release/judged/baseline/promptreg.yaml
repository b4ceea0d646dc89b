suites:
  router:
    prompt: prompt.md
    golden: golden.jsonl
    model:
      provider: openai
      name: toy
      base_url: http://127.0.0.1:33739/v1
    judge:
      provider: openai
      name: judge
      base_url: http://127.0.0.1:33739/v1
    max_age_days: 100000
    checks:
    - grounded_in: true
