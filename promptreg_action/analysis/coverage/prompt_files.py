"""Finds a variant's instructions, and the cases whose requests hold them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from typing import Any

from promptreg_action.comparison.sides import Side
from promptreg_action.engine.file_record import FileRecord
from promptreg_action.errors import UserError
from promptreg_action.records import Answer
from promptreg_action.suite.prompts.instructions import Instruction, instructions_in
from promptreg_action.suite.prompts.literals import DATA_SUFFIXES, is_program


class PromptFiles:
    """These are one side's prompt files. What its code reads and sends is known only once it has answered."""

    def __init__(self, side: Side, answers: Sequence[Answer | None], record: FileRecord) -> None:
        self.variant, self._tasks, self._answers, self._cache = side.variant, side.tasks, answers, record
        self.sent_text: Callable[[int], str] = lru_cache(maxsize=256)(self._sent_text)
        self.text: Callable[[str], str] = cache(self._text)
        self._read: dict[str, list[Instruction]] = {}

    @cached_property
    def code(self) -> set[str]:
        """Give the files that its code reads. A stranger's are never run."""
        variant = self.variant
        runs_code = variant.answerer.runs_repository_code and variant.host is None
        return self._cache.code_files(variant.responder) if runs_code else set()

    @cached_property
    def paths(self) -> list[str]:
        variant = self.variant
        by_code = (
            p for p in self.code | variant.builders.files() if is_program(p) or p.endswith(DATA_SUFFIXES)
        )
        others = {
            variant.origin.config_path,
            *variant.case_files.opened,
            *variant.answerer.dependency_files(),
        }
        named = variant.files.opened | (set(by_code) - others)
        named |= {variant.origin.config_path} if variant.settings.vars else set()
        real = {variant.snapshot.resolve(path) for path in named if variant.snapshot.exists(path)}
        return sorted(filter(None, real), key=lambda path: (path != variant.prompt_path, path))

    def _text(self, path: str) -> str:
        with suppress(UserError, UnicodeDecodeError):  # an image, for example
            return (self.variant.snapshot.read(path) or b"").decode("utf-8-sig")
        return ""

    def written_in(self, path: str) -> list[Instruction]:
        """List a file's instructions, whether they are sent or not."""
        if path not in self._read:
            found = instructions_in(path, self.text(path))
            if path == self.variant.origin.config_path and path not in self.variant.files.opened:
                values = "\n".join(_texts(dict(self.variant.settings.vars)))
                found = [each for each in found if each.is_in(values)]
            self._read[path] = found
        return self._read[path]

    @cached_property
    def instructions(self) -> list[Instruction]:
        """List the instructions that are sent, and those in a template's branch that no case takes."""
        written = (each for path in self.paths for each in self.written_in(path))
        templates = self.variant.files.opened
        return [each for each in written if (each.is_prose and each.path in templates) or self.is_sent(each)]

    def is_sent(self, instruction: Instruction) -> bool:
        return any(instruction.is_in(self.sent_text(case)) for case in range(len(self._tasks)))

    def _sent_text(self, case: int) -> str:
        task, answer = self._tasks[case], self._answers[case]
        sent: list[Any] = [step.args for step in (answer.steps if answer else ()) if step.kind == "model"]
        if not (task.error or self.variant.subject.builds_its_own_requests):
            request = self.variant.request(task.case)
            sent += [message.get("content") for message in request.messages], request.tools
            if answer and answer.turns:  # a template may send a later turn other text
                sent += (
                    each.get("content")
                    for each in answer.trace()["prompt"]["assembled"]
                    if each["role"] != "tool"
                )
        return "\n".join(_texts(sent))


def _texts(value: Any) -> Iterator[str]:
    """Yield the texts in a request, apart from tool results, which are data."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict) and not (isinstance(value, dict) and value.get("role") == "tool"):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
