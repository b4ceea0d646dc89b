"""Every check, under the key that it is written with. Together they are a union, tagged by that key."""

from promptreg_action.checks.base import Check
from promptreg_action.checks.contains import AllOf, AnyOf, ExpectedPatterns, MustNotContain
from promptreg_action.checks.expected import Expected, ExpectedIntent
from promptreg_action.checks.function import JavaScript, PythonFunction
from promptreg_action.checks.json_path import JsonPath
from promptreg_action.checks.json_schema import ContainsJson, ExpectedSchemaKeys, JsonSchema
from promptreg_action.checks.json_subset import JsonSubset
from promptreg_action.checks.judged import Criterion, GroundedIn, SameMeaningAs
from promptreg_action.checks.label import Label
from promptreg_action.checks.number import Number
from promptreg_action.checks.refusal import ExpectedRefusal
from promptreg_action.checks.regular_expression import Regex
from promptreg_action.checks.tool_use import Called, ExpectedCalls, ExpectedClarification
from promptreg_action.checks.whole_text import EndsWith, Exactly, Length, Near, StartsWith, Words

# These can also be keys of a case. Failures are reported in this order.
SHORT_KEYS: tuple[type[Check], ...] = (
    ExpectedSchemaKeys,
    ExpectedPatterns,
    ExpectedIntent,
    MustNotContain,
    Expected,
    ExpectedCalls,
    ExpectedClarification,
    ExpectedRefusal,
    SameMeaningAs,
)
_KINDS: tuple[type[Check], ...] = (
    *SHORT_KEYS,
    AllOf,
    AnyOf,
    Called,
    ContainsJson,
    Criterion,
    EndsWith,
    Exactly,
    GroundedIn,
    JavaScript,
    JsonPath,
    JsonSchema,
    JsonSubset,
    Label,
    Length,
    Near,
    Number,
    PythonFunction,
    Regex,
    StartsWith,
    Words,
)
CHECKS = {kind.key: kind for kind in _KINDS}
