import json, sys
for r in map(json.loads, sys.stdin):
    rules = r['messages'][0]['content']
    label = 'fraud' if 'stolen' in rules and 'stolen' in r['vars']['query'] else 'billing'
    print(json.dumps({'id': r['id'], 'output': label}), flush=True)
