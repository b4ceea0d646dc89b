suites:
  desk:
    prompt: prompt.txt
    golden: golden.jsonl
    model:
      provider: local
      name: HuggingFaceTB/SmolLM2-360M-Instruct
      params: {max_new_tokens: 48}
    judge:
      provider: local
      name: google/flan-t5-base
      params: {max_new_tokens: 8}
    checks:
      - grounded_in: article
    min_broken: 2 # this judge is small, and errs
    blame_seconds: 300 # models on a CPU need more than the usual ten
