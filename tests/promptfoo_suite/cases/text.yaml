- description: contains
  vars: {reply: [A Refund is due, a refund, '{"Refund": 1}', '<think>Refund</think>no']}
  assert: [{type: contains, value: Refund}]
- description: contains a number
  vars: {reply: [costs 1.5, costs 15, '0']}
  assert: [{type: contains, value: 1.50}]
- description: contains an accent
  vars: {reply: [café, "cafe\u0301", CAFÉ]}
  assert: [{type: contains, value: café}]
- description: not-contains
  vars: {reply: [Sorry, sorry]}
  assert: [{type: not-contains, value: Sorry}]
- description: icontains
  vars: {reply: [STRAßE, STRASSE, Straße 1]}
  assert: [{type: icontains, value: straße}]
- description: not-icontains
  vars: {reply: [As an AI, as a friend]}
  assert: [{type: not-icontains, value: an ai}]
- description: contains-any
  vars: {reply: [red, Red, 'blue, green', green, size 42]}
  assert: [{type: contains-any, value: [red, 'blue, green', 42]}]
- description: contains-any as text
  vars: {reply: [red, 'blue, green', green, 'a "b"', a b]}
  assert: [{type: contains-any, value: 'red , "blue, green",, "a ""b"""'}]
- description: not-contains-any
  vars: {reply: [red, RED, blue]}
  assert: [{type: not-contains-any, value: [red, blue]}]
- description: icontains-any
  vars: {reply: [RED, green, birch books]}
  assert: [{type: icontains-any, value: [red, '{{ shop }}']}]
- description: not-icontains-any
  vars: {reply: [RED, green]}
  assert: [{type: not-icontains-any, value: 'red,blue'}]
- description: contains-all
  vars: {reply: [red and blue, red, Red and blue]}
  assert: [{type: contains-all, value: [red, blue]}]
- description: not-contains-all
  vars: {reply: [red and blue, red, none]}
  assert: [{type: not-contains-all, value: [red, blue]}]
- description: icontains-all
  vars: {reply: [RED and Blue, red]}
  assert: [{type: icontains-all, value: 'red, blue'}]
- description: not-icontains-all
  vars: {reply: [RED and Blue, red]}
  assert: [{type: not-icontains-all, value: [red, blue]}]
- description: equals
  vars: {reply: ['Yes', 'yes', ' Yes', "Yes\n", "Yes\n\n", '"Yes"', "```\nYes\n```"]}
  assert: [{type: equals, value: 'Yes'}]
- description: equals a number
  vars: {reply: ['4', '4.0', '1e3']}
  assert: [{type: equals, value: 4.0}]
- description: not-equals
  vars: {reply: ['no', 'No']}
  assert: [{type: not-equals, value: 'no'}]
- description: starts-with
  vars: {reply: [Dear Ann, dear Ann, ' Dear Ann']}
  assert: [{type: starts-with, value: Dear}]
- description: not-starts-with
  vars: {reply: [Dear Ann, dear Ann]}
  assert: [{type: not-starts-with, value: Dear}]
- description: levenshtein
  vars: {reply: [good morning, GOOD Morning, GOOD MOrning, good]}
  assert: [{type: levenshtein, value: good morning}]
- description: not-levenshtein
  vars: {reply: [kitten, mitten, sitting]}
  assert: [{type: not-levenshtein, value: kitten, threshold: 1}]
- description: word-count
  vars: {reply: [one two, " one\n\ttwo ", one, one two three]}
  assert: [{type: word-count, value: 2}]
- description: word-count in a range
  vars: {reply: [a, a b, a b c, a b c d]}
  assert: [{type: word-count, value: {min: 2, max: 3}}]
- description: not-word-count
  vars: {reply: [a b, a b c]}
  assert: [{type: not-word-count, value: {max: 2}}]
- description: assert-set
  vars: {reply: [a b, a, b]}
  assert: [{type: assert-set, assert: [{type: contains, value: a}, {type: contains, value: b, weight: 3}]}]
- description: threshold of one
  threshold: 1
  vars: {reply: [a b, a]}
  assert: [{type: contains, value: a, weight: 5}, {type: contains, value: b}]
- description: value from a file, named in a file of tests
  vars: {reply: ['Goodbye, ', "Goodbye, \n\n", 'Goodbye, {{ nobody }}']}
  assert: [{type: equals, value: file://data/farewell.txt}]
