"""Notices when what the cases hold does not reach the model."""

import re
from collections.abc import Callable, Iterator, Sequence

from promptreg_action.checks.cases import Case
from promptreg_action.errors import Place
from promptreg_action.phrase import Phrase
from promptreg_action.records import Request
from promptreg_action.suite.documents import plain_name
from promptreg_action.suite.passages import Passage

_LOOKS_LIKE_A_PLACEHOLDER = re.compile(r"(?<![{\\])\$?\{([^\W\d]\w*)\}(?!\})")


def same_request_for_all(cases: Sequence[Case], request_of: Callable[[Case], Request]) -> Phrase | None:
    first, others = cases[0], (case for case in cases if case.variables != cases[0].variables)
    if (second := next(others, None)) is None:
        return None
    messages = request_of(first).messages
    if any(request_of(case).messages != messages for case in (second, *others)):
        return None
    return Phrase("No case's input reaches the model: every case sends the same request.")


def unfilled(
    passages: Sequence[Passage], case: Case, request: Request
) -> Iterator[tuple[Place, bool, Phrase]]:
    """Find placeholders that are sent unfilled. Also say whether the case has a variable of that name."""
    names, sent, seen = set(map(plain_name, case.variables)), str(request.messages), set()
    for passage in passages:
        for match in _LOOKS_LIKE_A_PLACEHOLDER.finditer(passage.text):
            if match[0] not in seen and match[0] in sent:
                seen.add(match[0])
                template = "{} is sent to the model unfilled. To fill it, write {} or set `template: format`."
                advice = Phrase(template, match[0], f"{{{{ {match[1]} }}}}")
                yield (
                    passage.start.after(passage.text[: match.start()]),
                    plain_name(match[1]) in names,
                    advice,
                )
