suites:
  router:
    prompt: prompt.md
    golden: golden.jsonl
    model:
      provider: command
      name: python ../bot/loop.py
    max_age_days: 100000
