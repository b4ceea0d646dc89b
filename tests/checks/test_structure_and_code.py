"""JSONPath, `json_subset`, pydantic models, scores and JavaScript."""

import json

import pytest
from rigs import needs
from rigs.results import expecting

from promptreg_action.checks.grading import grade
from promptreg_action.errors import UserError
from promptreg_action.records import Answer

ORDER = {
    "first-name": "Ann",
    "a b": 1,
    "customer": {"name": "Ann", "tags": ["new", "vip"], "notes": []},
    "line-items": [{"sku": "A-1", "price": 5}, {"sku": "B-2", "price": 0.5}],
}


def reasons(entry):
    return [
        str(check.reason) for check in grade(Answer(json.dumps(ORDER)), expecting(f"- {entry}"), None).failed
    ]


@pytest.mark.parametrize(
    "entry",
    [
        "{path: $.first-name, equals: Ann}",
        "{path: $.a b, min: 1, max: 1}",
        "{path: '$.line-items[*].price', min: 0}",
        "{path: '$..sku', regex: '^[A-Z]-\\d$'}",
        "{path: '$.line-items[?@.price > 1].sku', equals: A-1}",
        "{path: '$.customer.tags[*]', any_of: banned, not: true}",
        "{path: '$.customer.notes[*]', not: true}",
        "{path: $.customer.name, must_not_contain: vip}",
        "{path: $.customer, json_subset: {name: Ann}}",
        "{path: '$.line-items[0].price', number: 5.1, tolerance: 0.2}",
        "{json_subset: {customer: {name: Ann, tags: [vip], notes: []}}}",
        "{json_subset: {line-items: [{price: 5}, {sku: A-1}]}, not: true}",
        "{json_subset: {line-items: [{sku: B-2}, {price: 5.0}]}}",
    ],
)
def test_passes(entry):
    assert reasons(entry) == []


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ("{path: '$.line-items[*].price', min: 1}", "at least 1: one value is 0.5"),
        ("{path: '$.line-items[*].sku', max: 1}", "one value is A-1"),
        ("{path: '$.nothing[*].price', min: 0}", "it is absent"),
        ("{path: '$..sku', starts_with: A}", "one value is B-2 (should start with A)"),
        ("{path: '$.customer.tags[*]', any_of: vip, not: true}", "one value is vip"),
        ("{json_subset: {customer: {name: Bob}}}", "$.customer.name is Ann"),
        ("{json_subset: {customer: {age: 3}}}", "$.customer.age is absent"),
        ("{json_subset: {customer: {tags: [vip, vip]}}}", "$.customer.tags is"),
        ("{json_subset: {customer: {tags: []}}}", "$.customer.tags is"),
    ],
)
def test_fails_and_says_where(entry, reason):
    assert reason in reasons(entry)[0]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{path: '$.a[?', min: 0}", "cannot be followed"),
        ("{path: $.a, min: 2, max: 1}", "not numbers in order"),
        ("{path: $.a, called: f}", "in one check"),
        ("{path: $.a, regex: a, mni: 1}", "unknown option 'mni'"),
        ("{json_subset: text}", "not an object or a list"),
    ],
)
def test_wrong_check_is_explained(entry, message):
    with pytest.raises(UserError, match=message):
        expecting(f"- {entry}")


def outcomes(project, server, *checks):
    server.intercept = lambda call: '{"team": "sales", "size": 3}'
    project.write_cases(
        [{"id": n, "query": "q", "vars": {"team": "sales"}, "checks": [c]} for n, c in enumerate(checks)]
    )
    project.write("prompt.md", "Route.")
    project.configure()
    found = [case["candidate"] for case in project.check().suite["cases"]]
    return [each["error"] or "".join(each["reasons"]) or "pass" for each in found]


def test_python_function_may_return_a_score(blank, server):
    blank.write("c.py", "def score(r): return 0.75\ndef why(r): return {'score': 0.5, 'reason': 'half'}\n")
    checks = [
        {"python": "c.py:score", "min": 0.75},
        {"python": "c.py:why", "min": 0.8},
        {"python": "c.py:score"},
    ]
    passed, failed, unclear = outcomes(blank, server, *checks)
    assert (passed, "its score is 0.5 (half)" in failed, "give the check a `min`" in unclear) == (
        "pass",
        True,
        True,
    )


def test_pydantic_model_is_a_schema_with_its_validators(blank, server):
    blank.write(
        "models.py",
        "from pydantic import BaseModel, field_validator\n"
        "class Team(BaseModel):\n    team: str\n    size: int\n"
        "class Big(Team):\n    @field_validator('size')\n"
        "    def big(cls, size):\n        assert size > 5, 'too small'\n",
    )
    checks = [
        {"json_schema": "models.py:Team"},
        {"contains_json": "models.py:Team"},
        {"json_schema": "models.py:Big"},
    ]
    *passed, failed = outcomes(blank, server, *checks)
    assert (passed, "at $.size" in failed, "too small" in failed) == (["pass", "pass"], True, True)
    assert blank.promptreg("lint").code == 0


def test_javascript_expressions_and_functions(blank, server):
    needs.program("node")
    blank.write("own.mjs", "export const ok = async ({ json, vars }) => json.team === vars.team;")
    blank.write(
        "theirs.cjs",
        "console.log('hi'); module.exports = (output) => ({ pass: false, reason: output.length });",
    )
    passing = [
        "JSON.parse(output).team === 'sales'",
        "json.team === context.vars.team;",
        "const json = JSON.parse(output);\nreturn json.size === 3",
        "(output, context) => output.includes(context.vars.team)",
        "own.mjs:ok",
    ]
    checks = [
        {"javascript": code} for code in (*passing, "theirs.cjs", "json.no.such", "output.", "undefined")
    ]
    *passed, failed, raised, broken, nothing = outcomes(
        blank, server, {"javascript": "json.size", "min": 3}, *checks
    )
    assert (passed, failed) == (["pass"] * 6, "should satisfy theirs.cjs:default: 28")
    assert ("TypeError" in raised, "SyntaxError" in broken, "must return" in nothing) == (True, True, True)


@pytest.mark.parametrize("code", ["require('./rule.cjs')(output)", "check.mjs:ok"])
def test_edit_to_a_file_that_javascript_loads_is_seen(blank, server, code):
    needs.program("node")
    blank.write("check.mjs", "import rule from './rule.cjs'; export const ok = ({ output }) => rule(output);")
    for result, outcome in (("true", "pass"), ("false", "should satisfy")):
        blank.write("rule.cjs", f"module.exports = () => {result};")
        assert outcomes(blank, server, {"javascript": code})[0].startswith(outcome)
