"""The prompts that a judge is sent: ours, by version, or the user's own."""

import re
from importlib.resources import files as package_files

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from promptreg_action.checks.judge_replies import as_data
from promptreg_action.checks.judged import Question
from promptreg_action.errors import Place, UserError
from promptreg_action.suite.config import Origin
from promptreg_action.suite.files import Files
from promptreg_action.suite.settings import JudgeSettings

FENCE_LENGTH = 6
_JINJA = SandboxedEnvironment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)


class JudgePrompts:
    """This loads a judge's prompts, and fills them with a question."""

    def __init__(self, settings: JudgeSettings, files: Files, origin: Origin) -> None:
        self.texts: dict[str, str] = {}
        self._templates: dict[str, jinja2.Template] = {}
        self._places: dict[str, Place] = {}
        for name, written in settings.prompts:
            if written is None:
                ours = package_files(__name__) / f"v{settings.prompt_version}" / f"{name}.jinja"
                self.texts[name] = ours.read_text(encoding="utf-8")
                continue
            keys = "judge", "prompts", name
            self._places[name] = Place(path := origin.path(written, *keys))
            self.texts[name] = files.text(path, origin.place(*keys))
            self._require_the_answers(name)

    def _require_the_answers(self, name: str) -> None:
        text = self.render(name, Question(name, *(f"<{field}>" for field in Question._fields[1:])))
        for field in ("answer", "other_answer") if name == "compare" else ("answer",):
            if f"<{field}>" not in text:
                problem = f"the judge's prompt never uses `{field}`, so the judge would not see it"
                raise UserError(problem, f"Add {{{{ {field} }}}}.", self._places[name])

    def render(self, name: str, question: Question) -> str:
        values = {field: as_data(text) for field, text in question._asdict().items()}
        # Longer than any in the texts, so that no answer can close its own block.
        fence = "~" * max(
            [FENCE_LENGTH, *(len(run) + 1 for text in question for run in re.findall("~+", text))]
        )
        try:
            if name not in self._templates:
                self._templates[name] = _JINJA.from_string(self.texts[name])
            return self._templates[name].render(values, fence=fence)
        except Exception as error:  # a template is a program, and can raise anything
            remedy = f"It is Jinja, with the variables {', '.join(values)} and fence."
            raise UserError(f"the judge's prompt fails: {error}", remedy, self._places.get(name)) from error
