"""Every check, under the key that it is written with."""

from functools import cache

from promptreg_action.checks.base import Check
from promptreg_action.loading import load

# These can also be keys of a case. Failures are reported in this order.
SHORT_KEYS = {
    "expected_schema_keys": "json_schema:ExpectedSchemaKeys",
    "expected_patterns": "contains:ExpectedPatterns",
    "expected_intent": "expected:ExpectedIntent",
    "must_not_contain": "contains:MustNotContain",
    "expected": "expected:Expected",
    "expected_calls": "tool_use:ExpectedCalls",
    "expected_clarification": "tool_use:ExpectedClarification",
    "expected_refusal": "refusal:ExpectedRefusal",
    "same_meaning_as": "judged:SameMeaningAs",
}
CHECKS = {
    **SHORT_KEYS,
    "all_of": "contains:AllOf",
    "any_of": "contains:AnyOf",
    "called": "tool_use:Called",
    "contains_json": "json_schema:ContainsJson",
    "ends_with": "whole_text:EndsWith",
    "exactly": "whole_text:Exactly",
    "grounded_in": "judged:GroundedIn",
    "javascript": "function:JavaScript",
    "json_schema": "json_schema:JsonSchema",
    "json_subset": "json_subset:JsonSubset",
    "judge": "judged:Criterion",
    "label": "label:Label",
    "length": "whole_text:Length",
    "near": "whole_text:Near",
    "number": "number:Number",
    "path": "json_path:JsonPath",
    "python": "function:PythonFunction",
    "regex": "regular_expression:Regex",
    "starts_with": "whole_text:StartsWith",
    "words": "whole_text:Words",
}


@cache
def check_class(key: str) -> type[Check]:
    found: type[Check] = load(f"checks.{CHECKS[key]}")
    return found
