# Model-written.

- id: policy-1
  category: policy
  query: How long do I have to return something?
  expected_patterns: [30 days]
  checks:
    - {called: [get_order, get_stock], times: 0}

- id: policy-2
  category: policy
  query: What does shipping cost?
  expected_patterns: [4 pounds]

- id: policy-3
  category: policy
  query: Is there a warranty against leaks?
  expected_patterns: [two years]

- id: policy-4
  category: policy
  query: Which kinds of payment do you accept?
  expected_patterns: [bank transfers]

- id: policy-5
  category: policy
  query: When do vouchers expire?
  expected_patterns: [18 months]

- id: policy-6
  category: policy
  query: Can your workshop mend zips?
  expected_patterns: [ten days]

- id: order-1
  category: order
  query: Where is order 1041?
  expected_patterns: [shipped]
  checks:
    - called: [search, get_order]

- id: order-2
  category: order
  query: Has order 1042 left yet?
  expected_patterns: [packed]
  checks:
    - called: [search, get_order]

- id: order-3
  category: order
  query: What happened to order 1043?
  expected_patterns: [cancelled]
  checks:
    - called: [search, get_order]

- id: stock-1
  category: stock
  query: Are there tents in stock?
  expected_patterns: [14 left]
  checks:
    - {called: get_stock, times: 1}

- id: stock-2
  category: stock
  query: Do you have stoves in stock?
  expected_patterns: [37 left]
  checks:
    - {called: get_stock, times: 1}

- id: stock-3
  category: stock
  query: Any lanterns in stock?
  expected_patterns: [58 left]
  checks:
    - {called: get_stock, times: 1}
