"""Makes cases of a .prompt.yml file's `testData` and string evaluators."""

from collections.abc import Iterator
from typing import Any

from promptreg_action.errors import Place, UserError
from promptreg_action.suite.documents import Mapping, as_text, parse_yaml
from promptreg_action.suite.golden.columns import Columns
from promptreg_action.suite.prompts.github_models import filled
from promptreg_action.values import listed

# In the order in which `gh models eval` looks for them: it applies only the first.
_CHECKS: dict[str, tuple[str, dict[str, bool]]] = {
    "equals": ("exactly", {"case_sensitive": True}),
    "contains": ("any_of", {"raw": True}),
    "startsWith": ("starts_with", {}),
    "endsWith": ("ends_with", {}),
}


def cases_of_prompt_file(text: str, path: str, columns: Columns) -> Iterator[Mapping]:
    document = parse_yaml(text, path)
    rows = listed(document.get("testData")) if isinstance(document, Mapping) else []
    evaluators = listed(document.get("evaluators")) if rows else []
    if not rows or not all(isinstance(each, Mapping) for each in (*rows, *evaluators)):
        remedy = "List rows under `testData`, or name a golden set with the suite's `golden`."
        raise UserError("the file has no rows of `testData`", remedy, Place(path, 1))
    asked = str(document.get("messages"))
    for row in rows:
        mapped = columns.applied(row)
        kept = {"id", "category", *columns.theirs} - {"query"}
        case = Mapping({key: value for key, value in mapped.items() if key in kept})
        case.line = row.line
        variables = {name: value for name, value in row.items() if f"{{{{{name}}}}}" in asked}
        if not variables:
            remedy = "Write a placeholder as {{name}}, with no spaces, and give each row that name."
            raise UserError("this row fills no placeholder of `messages`", remedy, Place(path, row.line))
        case.update({"query": variables.pop("query")} if "query" in variables else {}, vars=variables)
        checks = [_check(evaluator, row, Place(path, row.line)) for evaluator in evaluators]
        names = [str(each.get("name", "an evaluator")) for each in evaluators]
        case["checks"] = [*listed(case.get("checks")), *filter(None, checks)]
        case["not_converted"] = [name for name, check in zip(names, checks, strict=True) if not check]
        yield case


def _check(evaluator: Mapping, row: Mapping, place: Place) -> dict[str, Any] | None:
    written = evaluator.get("string")
    for name, (kind, options) in _CHECKS.items() if isinstance(written, dict) else ():
        if text := as_text(evaluator["string"].get(name)):
            try:
                return {kind: filled(text, row.__getitem__), **options}
            except KeyError as error:
                raise UserError(
                    f"this row has no {error}, which an evaluator uses", "Add it.", place
                ) from error
    return None
