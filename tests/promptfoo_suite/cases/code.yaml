- description: javascript
  vars: {reply: [one two, one, ' one two three']}
  assert: [{type: javascript, value: "output.split(' ').length === 2"}]
- description: not-javascript
  vars: {reply: [abc, xyz]}
  assert: [{type: not-javascript, value: output.startsWith('a')}]
- description: javascript that reads a field
  vars: {reply: ['{"team": "sales"}', '{"team": "Sales"}', '{"team": ["sales"]}', '{}', no JSON, '```{"team": "sales"}```']}
  assert: [{type: javascript, value: "JSON.parse(output).team === 'sales'"}]
- description: javascript that reads a number
  vars: {reply: ['{"a": {"n": 1}}', '{"a": {"n": 1.0}}', '{"a": {"n": "1"}}', '{"a": {"n": true}}', '{"a": null}']}
  assert: [{type: javascript, value: JSON.parse(output).a.n === 1}]
- description: javascript that counts words
  vars: {reply: [a b, "a\n b  c", a b c d]}
  assert: [{type: javascript, value: 'output.split(/\s+/).length <= 3'}]
- description: javascript that counts characters
  vars: {reply: [abc, abcd, 'abc ']}
  assert: [{type: javascript, value: output.length > 3}]
- description: javascript that searches
  vars: {reply: [A Refund, a fund]}
  assert: [{type: javascript, value: output.toLowerCase().includes('refund')}]
- description: javascript with statements
  vars: {reply: ['[1, 2]', '[1]', 'a;b']}
  assert:
    - {type: javascript, value: "const items = JSON.parse(output); items.length > 1 && !output.includes(';')"}
    - type: javascript
      value: |
        const json = JSON.parse(output);
        return { pass: json[0] === 1, score: 1, reason: 'first' };
- description: javascript with a score
  vars: {reply: ['0', '0.2', '0.5', text]}
  assert: [{type: javascript, value: Number(output)}]
- description: javascript with a threshold
  vars: {reply: ['0.2', '0.5']}
  assert: [{type: javascript, value: Number(output), threshold: 0.5}]
- description: javascript with variables
  vars: {reply: [Birch Books, Oak Books], policy: file://data/farewell.txt}
  assert:
    - {type: javascript, value: "output === context.vars.shop && output === '{{ shop }}'"}
    - {type: javascript, value: "context.vars.reply === output && context.vars.policy.startsWith('Goodbye')"}
- description: javascript in a file
  vars: {reply: [Birch Books, birch books, Oak]}
  assert: [{type: javascript, value: file://code/checks.cjs}, {type: javascript, value: 'file://code/checks.cjs:hasCapital'}]
- description: python
  vars: {reply: [abc, abcdef]}
  assert: [{type: python, value: len(output) < 5}]
- description: not-python
  vars: {reply: [abc, '12']}
  assert: [{type: not-python, value: output.isdigit()}]
- description: python with statements
  vars: {reply: ['{"n": 3}', '{"n": 1}', '{"n": 0}', no JSON]}
  assert:
    - type: python
      threshold: 2
      value: |
        value = json.loads(output)
        if value["n"]:
            return value["n"]
        return {"pass": False, "score": 0, "reason": "none"}
- description: python in a file
  vars: {reply: [Birch Books, Oak]}
  assert: [{type: python, value: file://code/checks.py}]
- description: transform to lower case
  vars: {reply: [SORRY, fine]}
  assert: [{type: not-contains, value: sorry, transform: output.toLowerCase()}]
- description: transform of one assertion
  vars: {reply: ['{"a": "yes", "b": [1]}', '{"a": "no", "b": [1]}', '{"a": "yes", "b": [1, 2]}']}
  assert:
    - {type: equals, value: 'yes', transform: JSON.parse(output).a}
    - {type: contains, value: '[1]', transform: JSON.parse(output).b}
- description: transform of a test
  vars: {reply: ['{"n": 1}', '{"n": 2}']}
  options: {transform: JSON.parse(output)}
  assert: [{type: javascript, value: output.n === 1}, {type: python, value: 'output["n"] < 5'}]
- description: prompt functions
  prompts: [function, script]
  vars: {reply: ['yes', 'no'], policy: file://data/policy.md}
  assert: [{type: contains, value: 'yes'}]
