def get_assert(output, context):
    return {"pass": output == context["vars"]["shop"], "score": 1, "reason": "the shop's name"}


def get_transform(output, context):
    return output.partition(": ")[2]


def build(context):
    return f"{context['vars']['policy']} At {{{{ shop }}}}: <<{context['vars']['reply']}>>"
