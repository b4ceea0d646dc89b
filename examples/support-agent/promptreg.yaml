suites:
  support:
    app:
      call: agent.py:answer
      upstream: http://127.0.0.1:8931/v1 # simulator.py
    golden: golden.yaml
    stubs:
      shop.py:refund: {receipt: R-7}
    simulated_user:
      provider: openai
      name: simulated-customer
      base_url: http://127.0.0.1:8931/v1
