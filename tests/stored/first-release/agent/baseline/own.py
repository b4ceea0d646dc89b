def cites(answer):
    return ":" in answer["output"]
