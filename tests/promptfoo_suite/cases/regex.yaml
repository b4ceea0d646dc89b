- description: regex with anchors
  vars: {reply: [AB-12, ab-12, "AB-12\n\n", "x\nAB-12", AB-١٢]}
  assert: [{type: regex, value: '^[A-Z]{2}-\d+$'}]
- description: regex with words
  vars: {reply: [caf, café, cafe, écaf]}
  assert: [{type: regex, value: '\bcaf\b'}]
- description: regex with classes
  vars: {reply: [a-b.c@1, é@1, a@x, 'a@[', a@é]}
  assert: [{type: regex, value: '^[\w-.]+@[\d[\W]$'}]
- description: regex with a dot
  vars: {reply: [a b, "a\nb", "a\rb", "a\u2028b"]}
  assert: [{type: regex, value: a.b}]
- description: regex with any character
  vars: {reply: ["a\nb\u00a0c", ab c]}
  assert: [{type: regex, value: 'a[^]b\sc'}]
- description: regex with groups
  vars: {reply: ["'a'", "'a\"", a]}
  assert: [{type: regex, value: '^(?<quote>[''"])?a\k<quote>\1?$'}]
- description: regex with letters that Python would read as codes
  vars: {reply: ['Ab{,2}Z', bb]}
  assert: [{type: regex, value: '\Ab{,2}\Z'}]
- description: regex that looks around
  vars: {reply: [$12, $12%, '12']}
  assert: [{type: regex, value: '(?<=\$)\d{2}(?!%)'}]
- description: not-regex
  vars: {reply: [call 555-0100, call us]}
  assert: [{type: not-regex, value: '\d{3}-\d{4}'}]
