version: 1
suites:
  router:
    prompt: prompt.md
    golden: golden.jsonl
    model:
      provider: openai
      name: toy
      base_url: http://127.0.0.1:39031/v1
    max_age_days: 100000
    confirm: false
