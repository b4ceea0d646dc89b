"""What all JSON output has in common. It imports little, since an error may be all that there is to write."""

import json

from promptreg_action.errors import UserError

SCHEMA = 1


def dump(value: object, indent: int | None = 2) -> str:
    # A CI runner obeys ##[ anywhere in its log.
    return json.dumps(value, indent=indent).replace("##[", "#\\u0023[") + "\n"


def render_error(error: UserError, exit_code: int) -> str:
    path, line = error.place or (None, None)
    advice = " ".join([error.remedy, *error.options])
    return dump(
        {
            "schema": SCHEMA,
            "exit_code": exit_code,
            "error": {"message": error.problem, "path": path, "line": line},
            "next_steps": [{"advice": advice, "command": None, "overrides": False}],
        }
    )
