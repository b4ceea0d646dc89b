- description: equals an object
  vars:
    reply: ['{"b": [1.0, true], "a": "é"}', '{"a": "é", "b": [1, 1]}', '{"a": "e\u0301", "b": [1, true]}', é]
  assert: [{type: equals, value: {a: é, b: [1, true]}}]
- description: not-equals a list
  vars: {reply: ['[1,2]', '[2,1]', none]}
  assert: [{type: not-equals, value: [1, 2]}]
- description: is-json
  vars: {reply: ['{"a": 1}', ' [] ', 'null', '12', NaN, "```json\n[]\n```", '{a: 1}']}
  assert: [{type: is-json}]
- description: not-is-json
  vars: {reply: ['{"a": 1}', text]}
  assert: [{type: not-is-json}]
- description: is-json with a schema
  vars:
    reply:
      - '{"id": "A1", "note": null, "pair": [1, "a"]}'
      - '{"id": "A1\n"}'
      - '{"id": "A1", "pair": ["a", 1]}'
      - '{"note": "x"}'
  assert:
    - type: is-json
      value:
        type: object
        required: [id]
        properties:
          id: {type: string, pattern: '^\w\d$'}
          note: {type: string, nullable: true}
          pair: {type: array, items: [{type: integer}, {type: string}], minItems: 2, additionalItems: false}
- description: not-is-json with a schema as text
  vars: {reply: ['[]', '{"a": 1}', text]}
  assert: [{type: not-is-json, value: 'type: array'}]
- description: contains-json
  vars: {reply: ['Here: {"a": 1}.', "```json\n{\"a\": \"}\"}\n```", '[1, 2]', '[{"a": 1}]', none]}
  assert: [{type: contains-json}]
- description: contains-json that is loosely written
  vars: {reply: ['hi {name}', '{"a": 1', '{"a": [1', '{a: b: c}', '{ {', "{'a': 1,}"]}
  assert: [{type: contains-json}]
- description: contains-json that is loosely written, with a schema
  vars: {reply: ['{total: 2,}', "{'total': '2'}", "{\n  \"total\": 2 // euros\n}", '{a: {total: 2} }', '{total}']}
  assert: [{type: contains-json, value: file://data/order.json}]
- description: not-contains-json
  vars: {reply: ['Here: {"a": 1}', none]}
  assert: [{type: not-contains-json}]
- description: contains-json with a schema
  vars: {reply: ['{"a": 1} then {"total": 2}', 'only {"a": {"total": 2} }', none]}
  assert: [{type: contains-json, value: file://data/order.json}]
- description: not-contains-json with a schema
  vars: {reply: ['{"a": 1} then {"total": 2}', '{"a": 1}', none]}
  assert: [{type: not-contains-json, value: {type: object, required: [total]}}]
