suites:
  shop:
    app:
      answer: $.reply
      body:
        history: '{{ history }}'
        message: '{{ query }}'
      concurrency: 2
      retries: 0
      start: python server.py
      upstream:
        anthropic: http://127.0.0.1:33739/other
        openai: http://127.0.0.1:33739/v1
      url: http://127.0.0.1:{port}/chat
    golden: golden.yaml
    max_age_days: 100000
