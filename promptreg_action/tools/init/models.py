"""Guesses the model from the way that the repository's code calls it."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

from promptreg_action.errors import UserError
from promptreg_action.suite.files import Files
from promptreg_action.tools.init.candidates import files_mentioning

MOST_FILES_LOOKED_AT = 50
_NAME = re.compile(r"""(?i)\b\w*model(?:_?name)?["']?\s*(?::\s*str\s*=|[:=])\s*["']([\w./:-]+)["']""")
_NOT_FOR_CHAT = re.compile("embed|whisper|tts|dall|rerank|moderation")
_LOOPBACK = re.compile(r"""(?i)base_?url\s*[:=]\s*["'](http://(?:localhost|127\.0\.0\.1)[\w:/.-]*)["']""")


def guess_model(files: Files, near: str) -> dict[str, Any]:
    """Only an address on this machine is taken over: any other would be sent the user's key unasked."""
    paths = files_mentioning(files.snapshot, "openai|anthropic", "*.py", "*.ts", "*.js", "*.mjs")
    texts = []
    for path in sorted(paths, key=lambda path: path != near)[:MOST_FILES_LOOKED_AT]:
        with suppress(UserError):
            texts.append(files.text(path))
    code = "\n".join(texts)
    names = Counter(name for name in _NAME.findall(code) if not _NOT_FOR_CHAT.search(name))
    name = next((name for name, _ in names.most_common(1)), "")
    is_anthropic = name.startswith("claude") or ("anthropic" in code.lower() and "openai" not in code.lower())
    address = {"base_url": match[1]} if (match := _LOOPBACK.search(code)) else {}
    return {"provider": "anthropic" if is_anthropic else "openai", "name": name, **address}
