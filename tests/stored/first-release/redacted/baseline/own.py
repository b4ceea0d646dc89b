def ok(answer):
    return 'intent' in answer['output']
