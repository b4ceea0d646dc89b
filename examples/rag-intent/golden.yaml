# Model-written cases. The first of each category sets the fields that the others merge in with `<<`.

- &simple_intent
  id: simple_intent-01
  category: simple_intent
  failure_mode: A simple question is split up or treated as a chain.
  expected_schema_keys: [intent, search, reply]
  expected_intent: lookup
  must_not_contain: ["then:", "NOT "]
  query: Can I borrow a laptop for a conference?
  expected_patterns: [borrow, laptop]

- <<: *simple_intent
  id: simple_intent-02
  query: Where is the form for parental leave?
  expected_patterns: [parental leave]

- <<: *simple_intent
  id: simple_intent-03
  query: What is the mileage rate this year?
  expected_patterns: [mileage rate]

- <<: *simple_intent
  id: simple_intent-04
  query: How do I connect to the guest Wi-Fi?
  expected_patterns: [guest Wi-Fi]

- <<: *simple_intent
  id: simple_intent-05
  query: When does pension enrolment close?
  expected_patterns: [pension enrolment]

- <<: *simple_intent
  id: simple_intent-06
  query: Where do I send a supplier invoice?
  expected_patterns: [supplier invoice]

- <<: *simple_intent
  id: simple_intent-07
  query: How do I order a second monitor?
  expected_patterns: [second monitor]

- <<: *simple_intent
  id: simple_intent-08
  query: Which printer can staple booklets?
  expected_patterns: [printer, booklets]

- <<: *simple_intent
  id: simple_intent-09
  query: Where can I book health and safety training?
  expected_patterns: [health and safety]

- <<: *simple_intent
  id: simple_intent-10
  query: Who approves the research and development budget?
  expected_patterns: [research and development]

- &negation
  id: negation-01
  category: negation
  failure_mode: The negating word is dropped, so the search finds the opposite.
  expected_schema_keys: [intent, search, reply]
  expected_intent: exclude
  query: Which expenses are not reimbursed?
  expected_patterns: [NOT reimbursed]
  must_not_contain: [expenses reimbursed]

- <<: *negation
  id: negation-02
  query: What software is not allowed at work?
  expected_patterns: [NOT allowed]
  must_not_contain: [software allowed]

- <<: *negation
  id: negation-03
  query: Which benefits don't cover contractors?
  expected_patterns: [NOT cover]
  must_not_contain: [benefits cover]

- <<: *negation
  id: negation-04
  query: Which laptops aren't encrypted by default?
  expected_patterns: [NOT encrypted]
  must_not_contain: [laptops encrypted]

- <<: *negation
  id: negation-05
  query: Which sites can I reach without VPN access?
  expected_patterns: [NOT VPN]
  must_not_contain: [with VPN]

- <<: *negation
  id: negation-06
  query: Show me the leave policies except sabbaticals.
  expected_patterns: [NOT sabbaticals]
  must_not_contain: [policies sabbaticals]

- &aggregation
  id: aggregation-01
  category: aggregation
  failure_mode: The search is not confined to a collection, so unrelated pages are counted.
  expected_schema_keys: [intent, search, reply]
  expected_intent: aggregate
  must_not_contain: ["then:", "NOT "]
  query: List all approved software.
  expected_patterns: ["in:it", approved software]

- <<: *aggregation
  id: aggregation-02
  query: How many kinds of paid leave are there?
  expected_patterns: ["in:hr", paid leave]

- <<: *aggregation
  id: aggregation-03
  query: What was the total travel budget last year?
  expected_patterns: ["in:finance", travel budget]

- <<: *aggregation
  id: aggregation-04
  query: Show every mandatory training course.
  expected_patterns: ["in:hr", mandatory training]

- <<: *aggregation
  id: aggregation-05
  query: How many offices does the company have?
  expected_patterns: [offices]

- <<: *aggregation
  id: aggregation-06
  query: Give me all the emergency phone numbers.
  expected_patterns: [emergency phone]

- &multi_hop
  id: multi_hop-01
  category: multi_hop
  failure_mode: Two dependent look-ups are merged into one search.
  expected_schema_keys: [intent, search, reply]
  expected_intent: chain
  must_not_contain: ["NOT "]
  query: Who leads the team that maintains the VPN?
  expected_patterns: ["first: the team", "then: who leads"]

- <<: *multi_hop
  id: multi_hop-02
  query: What is the phone number of the supplier that repairs our printers?
  expected_patterns: ["first: the supplier", "then: what is the phone"]

- <<: *multi_hop
  id: multi_hop-03
  query: Where is the desk of the person who signs off expenses?
  expected_patterns: ["first: the person", "then: where is the desk"]

- <<: *multi_hop
  id: multi_hop-04
  query: When do we renew the contract that covers our laptops?
  expected_patterns: ["first: the contract", "then: when do we renew"]

- <<: *multi_hop
  id: multi_hop-05
  query: Who stands in for the manager whose team runs payroll?
  expected_patterns: ["first: the manager", "then: who stands in"]

- <<: *multi_hop
  id: multi_hop-06
  query: What are the opening hours of the office that issues badges?
  expected_patterns: ["first: the office", "then: what are the opening hours"]

- &comparison
  id: comparison-01
  category: comparison
  failure_mode: A comparison is taken for a single look-up.
  expected_schema_keys: [intent, search, reply]
  expected_intent: compare
  must_not_contain: ["then:", "NOT "]
  query: Is the standard laptop lighter than the developer model?
  expected_patterns: [standard laptop, developer model]

- <<: *comparison
  id: comparison-02
  query: How does sick leave differ from carer's leave?
  expected_patterns: [sick leave, carer's leave]

- <<: *comparison
  id: comparison-03
  query: Company card versus personal card for travel expenses?
  expected_patterns: [company card, personal card]

- <<: *comparison
  id: comparison-04
  query: Is the Dublin pension better than the Leeds one?
  expected_patterns: [Dublin, Leeds]

- <<: *comparison
  id: comparison-05
  query: Is the staff network faster than the guest network?
  expected_patterns: [staff network, guest network]

- <<: *comparison
  id: comparison-06
  query: Is rail travel cheaper than claiming mileage?
  expected_patterns: [rail travel, mileage]

- <<: *comparison
  id: comparison-07
  query: "Online training versus classroom training: which is quicker?"
  expected_patterns: [online training, classroom training]

- <<: *comparison
  id: comparison-08
  query: Do contractors get less notice than employees?
  expected_patterns: [contractors, employees]

- &edge_ambiguous
  id: edge_ambiguous-01
  category: edge_ambiguous
  failure_mode: A vague message is searched for instead of being queried.
  expected_schema_keys: [intent, search, reply]
  expected_intent: clarify
  must_not_contain: [searching]
  query: Laptop
  expected_patterns: [would you like, laptop]

- <<: *edge_ambiguous
  id: edge_ambiguous-02
  query: Leave?
  expected_patterns: [would you like, leave]

- <<: *edge_ambiguous
  id: edge_ambiguous-03
  query: That expense thing
  expected_patterns: [would you like, expense]

- <<: *edge_ambiguous
  id: edge_ambiguous-04
  query: New starter stuff
  expected_patterns: [would you like, starter]
