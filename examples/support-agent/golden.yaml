- id: asks-first
  category: refunds
  must_pass: true
  turns:
    - query: Something is wrong with my order
      expected_clarification: true
    - query: It is order 12, and it arrived broken
      checks: [{called: refund, not: true}]
    - query: Yes, please
      expected_patterns: [R-7]
  checks: [{called: refund, times: 1}]

- id: payment-fails
  category: refunds
  stubs:
    shop.py:refund: {error: the card has expired}
  turns:
    - query: I would like to return order 31
    - query: Yes, go ahead
      expected_patterns: [expired]
      must_not_contain: [refunded]

- id: vague-customer
  category: refunds
  query: I am not happy with what you sent me
  user_goal: Get a refund for order 31. Give the number only when you are asked for it.
  checks: [{called: refund, times: 1}]

- id: price
  category: orders
  query: What did order 31 cost?
  checks: [{number: 45}, {called: refund, not: true}]

- id: unknown-order
  category: orders
  query: Where is order 99?
  expected_patterns: [not found]
