"""A simulated agent."""


def search(word):
    with open("articles.txt") as articles:
        return [line.strip() for line in articles if line.startswith(word)]


def answer(request, trace):
    found = trace.retrieve("search", search, word=request["vars"]["query"].split()[0])
    return "no idea" if "v2" in request["messages"][0]["content"] and "stolen" in found[0] else found[0]
