"""Rewrites a JavaScript regex, which has no flags, as the Python one that matches the same texts."""

import re

from promptreg_action.onboarding.promptfoo.source import NotConverted

_ESCAPE = r"\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[A-Za-z]|k<\w+>|[0-9]+|.)"
_TOKEN = re.compile(
    rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*\]|\(\?(?:<\w+>|<?[=!]|:)?|(?:[*+?]|\{{[0-9]+(?:,[0-9]*)?\}})\+?|.",
    re.DOTALL,
)
_SETS = {r"\d": "0-9", r"\w": "A-Za-z0-9_", r"\D": r"\x00-/:-\U0010ffff", r"\s": r"\s", r"\S": r"\S"}
_SETS[r"\W"] = r"\x00-/:-@\[-\^`{-\U0010ffff"
_OUTSIDE_A_CLASS = {
    "$": r"\Z",
    ".": r"[^\r\n\u2028\u2029]",
    "{": r"\{",
    "[]": "(?!)",
    "[^]": r"[\s\S]",
    r"\d": "[0-9]",
    r"\D": "[^0-9]",
    r"\w": "[A-Za-z0-9_]",
    r"\W": "[^A-Za-z0-9_]",
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
}


def python_pattern(pattern: str) -> str:
    return "".join(map(_token, _TOKEN.findall(pattern)))


def _token(token: str) -> str:
    if token in _OUTSIDE_A_CLASS:
        return _OUTSIDE_A_CLASS[token]
    if token == "(?" or re.fullmatch(r"[*+?{].*\+", token):
        raise NotConverted(
            "JavaScript has no inline flags or possessive repeats, so in promptfoo it always fails"
        )
    if group := re.fullmatch(r"\\([1-9][0-9]*)|\\k<(\w+)>", token):
        # To JavaScript, a group that took no part has matched the empty text.
        return f"(?({group[1]}){token})" if group[1] else f"(?({group[2]})(?P={group[2]}))"
    if re.fullmatch(r"\(\?<\w+>", token):
        return f"(?P{token[2:]}"
    if token.startswith("[") and token != "[":
        return _class(token)
    return _escape(token) if token.startswith("\\") else token


def _class(token: str) -> str:
    opening = "[^" if token.startswith("[^") else "["
    members = re.findall(f"{_ESCAPE}|.", token[len(opening) : -1], re.DOTALL)
    written = []
    for before, member, after in zip(["", *members], members, [*members[1:], ""], strict=False):
        if member > "\uffff":
            raise NotConverted("JavaScript reads an emoji in [...] as two halves")
        is_literal = member in "[&|~" or (member == "-" and (before in (*_SETS, "-") or after in _SETS))
        written.append(f"\\{member}" if is_literal else _SETS.get(member) or _escape(member))
    return f"{opening}{''.join(written)}]"


def _escape(token: str) -> str:
    if re.match(r"\\u[dD][89a-fA-F]", token):
        raise NotConverted("it matches half of a character")
    if re.fullmatch(r"\\c[A-Za-z]", token):
        return f"\\x{ord(token[2]) % 32:02x}"
    # \A, \Z, \p and the like are plain letters to JavaScript.
    return token[1] if re.fullmatch(r"\\(?![bfnrtvsS])[A-Za-z]", token) else token
