# A model-written suite. The server answers with whatever the request holds between << and >>.
# Each list of replies is one test for each, and has both replies that pass and replies that fail.
description: Every assertion that the importer converts

prompts:
  - {raw: 'Repeat for {{ shop }}: <<{{reply}}>>', label: inline}
  - {id: file://prompts/chat.json, label: chat}
  - {id: file://prompts/report.md, label: report}
  - {id: file://prompts/pair.txt, label: pair}
  - {id: file://prompts/turns.yaml, label: turns}
  - {id: file://prompts/built.json, label: built}
  - {id: file://prompts/lines.jsonl, label: lines}
  - {id: 'file://code/checks.py:build', label: function}
  - {id: file://code/prompt.mjs, label: script}
  - {raw: "Tell me about {{ shop }}. <<open late>>\n", label: fixed, config: {seed: 7}}

providers:
  - id: openai:chat:echo
    label: first
    config: {apiBaseUrl: 'http://127.0.0.1:9/v1'}
  - id: anthropic:messages:claude-sonnet-4-5
    label: second
    prompts: [chat]
    config: {apiBaseUrl: 'http://127.0.0.1:9', max_tokens: 50}
  - id: openai:chat:o3-mini
    label: third
    prompts: [report]
    config: {apiBaseUrl: 'http://127.0.0.1:9/v1', temperature: 0.3, reasoning_effort: low}

assertionTemplates:
  polite: {type: icontains, value: please}

defaultTest:
  prompts: [inline]
  vars: {shop: Birch Books}
  assert:
    - {type: not-contains, value: FORBIDDEN}

tests:
  - description: default assertion
    vars: {reply: [fine, FORBIDDEN, forbidden]}
  - description: default assertions switched off
    options: {disableDefaultAsserts: true}
    vars: {reply: [FORBIDDEN fruit, fruit]}
    assert: [{type: contains, value: FORBIDDEN}]
  - description: shared assertion
    vars: {reply: [PLEASE wait, wait]}
    assert: [$ref: '#/assertionTemplates/polite']
  - description: value from a file
    vars: {reply: ['Goodbye, Birch Books', 'Goodbye, {{ nobody }}', "Goodbye, {{ nobody }}\n\n"]}
    assert: [{type: equals, value: file://data/farewell.txt}]
  - description: schema from a file
    vars: {reply: ['{"total": 3}', '{"total": "3"}']}
    assert: [{type: is-json, value: file://data/order.json}]
  - description: variable from a file
    vars: {reply: file://data/reply-*.txt}
    assert: [{type: equals, value: Welcome to Birch Books}]
  - description: variable from a YAML file
    vars: {reply: file://data/stock.yaml}
    assert: [{type: equals, value: '{"title":"Émile","price":12,"tags":["new",null]}'}]
  - description: variables from a file
    vars: data/vars.yaml
    assert: [{type: starts-with, value: Oak}]
  - description: transform in a file
    vars: {reply: ['so: 4', 'so: 5']}
    options: {transform: file://code/checks.py}
    assert: [{type: equals, value: '4'}]
  - description: combinations
    vars: {animal: [cat, dog], reply: [a cat, a dog, 'a {{animal}}', 'a {{ animal | upper }}']}
    assert: [{type: contains, value: 'a {{ animal }}'}]
  - description: list left whole
    options: {disableVarExpansion: true}
    vars: {reply: [one, two]}
    assert: [{type: equals, value: 'one,two'}]
  - description: every kind of prompt
    prompts: [chat, report, pair, turns, built, lines]
    vars:
      reply: ['say "yes"', "no\nyes\n", "nö {{ shop | upper }}"]
      order: {id: 7, paid: true, total: 12.0, note: null}
      items: [{name: pen, price: 1.50}, {name: ink, price: 2}]
      returns: []
      policy: file://data/policy.md
    assert: [{type: contains, value: 'yes'}]
  - description: no variable used
    prompts: [fixed]
    vars: {query: unused}
    assert: [{type: equals, value: open late}]
  - file://cases/*.yaml
  - file://cases/table.csv
  - file://cases/lines.jsonl
  - file://cases/list.json
