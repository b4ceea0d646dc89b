"""Checks on the shape of a JSON answer."""

import json
from functools import lru_cache
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationInfo

from promptreg_action.checks.base import Check, CheckFiles, Condition, InvalidCheck, Observation, Texts
from promptreg_action.checks.json_values import NOT_JSON, objects_in
from promptreg_action.checks.replies import Reply, Unchecked
from promptreg_action.checks.text_rules import composed
from promptreg_action.phrase import Phrase
from promptreg_action.values import plain


def _draft_of(schema: Any) -> Any:
    """Give the validator class for the draft that the schema names, or else for 2020-12."""
    import jsonschema

    return jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)


def schema_error(schema: Any) -> str | None:
    """Say why it is not a valid JSON Schema."""
    return _schema_error(json.dumps(schema))


@lru_cache(maxsize=256)  # thousands of cases may repeat one schema
def _schema_error(text: str) -> str | None:
    import jsonschema

    schema = json.loads(text)
    try:
        _draft_of(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        return f"at {error.json_path}, {error.message}"
    except (ValueError, AttributeError, TypeError):  # from looking up the draft
        return "`$schema` is not the address of a draft"
    return None


def mismatch(schema: Any, value: Any) -> str | None:
    """Say why the value does not fit the schema."""
    import jsonschema
    import referencing.exceptions

    # With a registry of its own, it never fetches a $ref over the network.
    validator = _draft_of(schema)(schema, registry=referencing.Registry())
    try:
        error = jsonschema.exceptions.best_match(validator.iter_errors(value))
    except (referencing.exceptions.Unresolvable, RecursionError) as failure:
        raise Unchecked(f"the JSON Schema cannot be applied: {str(failure)[:200]}") from failure
    return error and f"at {error.json_path}, {error.message}"


def _schema(value: Any, info: ValidationInfo) -> dict[str, Any] | str:
    if value is True:
        return {}
    if isinstance(value, str):
        files: CheckFiles | None = info.context
        assert files
        if ".py:" in value or value.endswith(".py"):
            return files.function(value)
        value = files.document(value)
    if not isinstance(value, dict):
        raise InvalidCheck("that is neither a schema nor the path of one")
    if error := schema_error(value):
        raise InvalidCheck(f"that is invalid: {error}")
    return dict(plain(value))


class SchemaCheck(Condition):
    """This is the base of the checks that take a JSON Schema."""

    value: Annotated[Any, PlainValidator(_schema)]  # a JSON Schema, or the name of a pydantic model
    raw: bool = False

    @property
    def functions(self) -> tuple[str, ...]:
        return (self.value,) if isinstance(self.value, str) else ()

    def _mismatch(self, value: Any, reply: Reply) -> str | None:
        if not self.functions:
            return mismatch(self.value, value) if self.value else None
        match reply.functions(self.value, {"json": value}):
            case [bool() as fits, str() as problem]:
                return None if fits else problem
        raise Unchecked(f"{self.value} is not a pydantic model")


class JsonSchema(SchemaCheck):
    """The whole answer must be JSON that fits the schema."""

    key = "json_schema"

    def observe(self, reply: Reply) -> Observation:
        problem = "it is not JSON" if reply.value is NOT_JSON else self._mismatch(reply.value, reply)
        return Observation(not problem, Phrase("fit the schema" if self.value else "be JSON"), problem or "")


class ContainsJson(SchemaCheck):
    """Some JSON object in the answer must fit the schema."""

    key = "contains_json"
    loose: bool = False

    def observe(self, reply: Reply) -> Observation:
        objects = objects_in(reply.text, loose=self.loose)
        holds = any(self._mismatch(each, reply) is None for each in objects)
        return Observation(holds, Phrase("hold a JSON object" + " that fits the schema" * bool(self.value)))


class ExpectedSchemaKeys(Check):
    """The answer must be a JSON object with these keys."""

    key = "expected_schema_keys"
    reported_as = "schema"
    has_labels = True
    value: Texts

    def failure(self, reply: Reply) -> Phrase | None:
        if not isinstance(reply.value, dict):
            return Phrase("the answer is not a JSON object")
        missing = [key for key in self.value if composed(key) not in map(composed, reply.value)]
        return Phrase("no key {}", Phrase.join(", ", missing)) if missing else None
