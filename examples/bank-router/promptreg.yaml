suites:
  router:
    prompt: prompt.txt
    golden: golden.jsonl
    model:
      provider: local
      name: google/flan-t5-base
      params: {max_new_tokens: 16}
    critical: [fraud, login]
    blame_seconds: 120 # a model on a CPU needs more than the usual ten
