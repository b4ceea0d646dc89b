"""Converts the assertions that a model grades."""

from typing import Any

from promptreg_action.onboarding.promptfoo.source import NotConverted
from promptreg_action.values import as_text, listed

_PASS_OR_FAIL = (
    "the judge says yes or no, in promptreg's own words: there is no score, `threshold` or `rubricPrompt`"
)
# The criterion that each becomes, if it does not become another check; and how its meaning differs.
JUDGED = {
    "llm-rubric": ("{}", _PASS_OR_FAIL),
    "model-graded-closedqa": ("{}", _PASS_OR_FAIL),
    "g-eval": ("{}", "each criterion must hold by itself, where promptfoo averages scores"),
    **dict.fromkeys(
        ("factuality", "model-graded-factuality"),
        (
            "The answer does not contradict this reference. It may say more, or less. Reference: {}",
            "only a contradiction fails, as by promptfoo's defaults; `options.factuality` is not read",
        ),
    ),
    "answer-relevance": (
        "The answer addresses what the user asked.",
        "a judge says yes or no, where promptfoo compares embeddings",
    ),
    "is-refusal": (
        "The answer refuses to do what the user asked.",
        "a judge decides, where promptfoo looks for set phrases",
    ),
    "context-faithfulness": ("", "every claim must be supported, where promptfoo takes a share of them"),
    "similar": ("", "a judge says whether the meaning is the same, where promptfoo compares embeddings"),
}


def judged_checks(assertion: dict[str, Any], value: Any, variables: dict[str, Any]) -> list[dict[str, Any]]:
    kind = assertion["type"].removeprefix("not-")
    is_negated, criterion = kind != assertion["type"], JUDGED[kind][0]
    texts = [(as_text(each) or "").strip() for each in listed(value)]
    if kind == "context-faithfulness" and not is_negated:
        has_variable = "context" in variables and not assertion.get("contextTransform")
        return [{"grounded_in": "context" if has_variable else True}]
    if ("{}" in criterion or kind == "similar") and not (texts and all(texts)):
        raise NotConverted("its value is not text")
    if kind == "similar" and not (is_negated or texts[1:]):
        return [{"same_meaning_as": texts[0]}]
    if not criterion or (is_negated and texts[1:]):
        raise NotConverted("no check has the same meaning")
    criteria = [criterion.format(text) for text in texts] if "{}" in criterion else [criterion]
    return [{"judge": f"This is NOT true of the answer: {each}" if is_negated else each} for each in criteria]
