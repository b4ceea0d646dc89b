"""Chooses the reader for a prompt's source."""

import posixpath
from typing import TYPE_CHECKING, Any

from promptreg_action.errors import Place, UserError, suggest
from promptreg_action.suite.config import Origin
from promptreg_action.suite.documents import Mapping, parse_document
from promptreg_action.suite.files import Files
from promptreg_action.suite.prompts import built, front_matter, github_models
from promptreg_action.suite.prompts.literals import is_program
from promptreg_action.suite.prompts.messages import messages_part
from promptreg_action.suite.prompts.parts import Compiler, Message, Part, PromptCode, Values, text_part
from promptreg_action.suite.prompts.sources import Source
from promptreg_action.suite.prompts.templates import compiler
from promptreg_action.suite.settings import VariantSettings

if TYPE_CHECKING:
    from promptreg_action.suite.prompts.constants import Module
    from promptreg_action.suite.prompts.script_constants import Script

_ARGUMENTS = "$ARGUMENTS"
_DOCUMENTS = (".json", ".yaml", ".yml", ".toml")


def load_part(
    files: Files, source: Source, settings: VariantSettings, origin: Origin, code: PromptCode
) -> Part:
    if source.command:
        return built.command_part(code.command(source.command), origin.place("prompt"))
    path, key, syntax = source.path, source.key, settings.template
    text = files.text(path, origin.place("prompt"))
    real_folder = posixpath.dirname(files.snapshot.resolve(path) or path)
    folders = [posixpath.dirname(path), real_folder, origin.folder, ""]
    suffix = posixpath.splitext(path)[1].lower()
    # Each of these imports a template engine, which most runs do not need.
    if suffix == ".prompty":
        from promptreg_action.suite.prompts.prompty import prompty_part

        return prompty_part(files, text, path, folders)
    if suffix == ".prompt" and syntax == "jinja":
        from promptreg_action.suite.prompts.dotprompt import dotprompt_part

        return dotprompt_part(files, text, path)
    if github_models.is_prompt_file(path, text) and key is None:
        return github_models.prompt_part(text, path)
    compile_text = compiler(syntax, files, folders)
    if is_program(path):
        module = module_at(files, path, settings.vars)
        if not (function := module.function(key)):
            return _value_part(compile_text, *module.constant(key))
        part = built.function_part(code.function(path, function.name), function, path)
        if syntax == "nunjucks" and function.takes == "context":
            from promptreg_action.suite.prompts.nunjucks import nunjucks_function_part

            return nunjucks_function_part(part, files, folders, path)
        return part
    if syntax == "nunjucks" and key is None:
        from promptreg_action.suite.prompts.nunjucks import nunjucks_part

        return nunjucks_part(compile_text, text, path)
    if suffix in _DOCUMENTS:
        document = _document(text, path)
        if isinstance(document, Mapping) and document.get("_type") == "prompt":  # as LangChain saves one
            own_syntax = "jinja" if document.get("template_format") == "jinja2" else "format"
            if key not in (None, "template"):
                raise UserError(f"'{key}' is not the prompt", f"Name {path}:template.", Place(path))
            key, compile_text = "template", compiler(own_syntax, files, folders)
        if key is None:
            return messages_part(compile_text, document, Place(path, 1))
        return _value_part(compile_text, *_at_key(document, key, text, path))
    if suffix in (".md", ".mdx", ".markdown") and (found := front_matter.split(text, path)):
        part = _text_or_command(compile_text, found.body, found.start)
        return part._replace(hints=front_matter.markdown_hints(found.header))
    return _text_or_command(compile_text, text, Place(path, 1))


def module_at(files: Files, path: str, pinned: dict[str, Any]) -> "Module | Script":
    from promptreg_action.suite.prompts.constants import Module
    from promptreg_action.suite.prompts.script_constants import Script

    return (Module if path.endswith(".py") else Script)(files, path, pinned)


def _text_or_command(compile_text: Compiler, text: str, start: Place) -> Part:
    """In the file of a slash command, $ARGUMENTS stands for what the user typed."""
    part = text_part(compile_text, text.removesuffix("\n"), start)

    def render(values: Values) -> list[Message]:
        (message,) = part.render(values)
        return [{"content": message["content"].replace(_ARGUMENTS, values.take("query"))}]

    return part._replace(render=render) if _ARGUMENTS in text else part


def _value_part(compile_text: Compiler, value: Any, place: Place) -> Part:
    if isinstance(value, str):
        return text_part(compile_text, value, place)
    if not isinstance(value, dict | list):
        remedy = "Point `prompt` at a string, or at messages."
        raise UserError(f"the prompt is {'empty' if value is None else 'not text'}", remedy, place)
    return messages_part(compile_text, value, place)


def _document(text: str, path: str) -> Any:
    try:
        return parse_document(text, path)
    except UserError as error:
        if path.lower().endswith(".json") and ("{%" in text or "| dump" in text):
            remedy = "If it becomes JSON only once it is rendered, as in promptfoo, set `template: nunjucks`."
            raise UserError(error.problem, remedy, error.place) from error
        raise


def _at_key(value: Any, key: str, text: str, path: str) -> tuple[Any, Place]:
    steps, line = key.split("."), None
    while steps:
        # A key may have dots of its own.
        names = [".".join(steps[:length]) for length in range(len(steps), 0, -1)]
        if isinstance(value, list) and steps[0].isdecimal() and int(steps[0]) < len(value):
            name, value = steps[0], value[int(steps[0])]
        elif isinstance(value, Mapping) and (name := next((n for n in names if n in value), "")):
            line, value = (value.block_lines or {}).get(name) or value.line_of(name), value[name]
        else:
            remedy = suggest(steps[0], value) if value and isinstance(value, dict) else "Correct the key."
            raise UserError(f"there is no '{steps[0]}' for the key '{key}'", remedy, Place(path, line))
        steps = steps[name.count(".") + 1 :]
    if line is None and isinstance(value, str):  # TOML's parser keeps no lines
        line = text.count("\n", 0, max(0, text.find(value.partition("\n")[0]))) + 1
    return value, Place(path, line or 1)
