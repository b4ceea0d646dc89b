"""A judge is a provider with its prompts. Each question to it is a job."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from promptreg_action.checks.judge_replies import A_OR_B, YES_OR_NO, Ruling, read_ruling
from promptreg_action.checks.judged import Question
from promptreg_action.engine.jobs import Job, Responder
from promptreg_action.engine.traces.redaction import Redactor
from promptreg_action.providers.base import Provider
from promptreg_action.records import Answer, NoAnswer, Request
from promptreg_action.suite.files import Files
from promptreg_action.suite.settings import JudgeSettings

if TYPE_CHECKING:
    from promptreg_action.suite.judge_prompts import JudgePrompts

RETRY_SAMPLE = 500_000  # added to a sample's number; nothing else goes so high
RunJobs = Callable[[list[Job]], list[Answer | NoAnswer]]


class Asking(NamedTuple):
    """An asking is one question to the judge, with the prompt that puts it."""

    prompt: str  # the name of a judge's prompt
    question: Question
    sample: int = 0

    def read(self, reply: Answer | NoAnswer) -> Ruling:
        shown = f"{self.question.answer}\n{self.question.other_answer}"
        return read_ruling(reply, A_OR_B if self.prompt == "compare" else YES_OR_NO, shown)


def in_both_orders(question: Question, first: str, second: str, sample: int) -> list[Asking]:
    orders = ((first, second), (second, first))
    return [Asking("compare", question._replace(answer=a, other_answer=b), sample) for a, b in orders]


class Judge:
    """A judge is a model that grades answers."""

    def __init__(self, settings: JudgeSettings, provider: Provider) -> None:
        self.settings, self.files = settings, Files(provider.snapshot)
        self.provider, self.responder = provider, Responder(provider)

    @cached_property
    def prompts(self) -> "JudgePrompts":
        from promptreg_action.suite.judge_prompts import JudgePrompts  # only a judge needs Jinja for certain

        return JudgePrompts(self.settings, self.files, self.provider.origin)

    def rulings(
        self, askings: Sequence[Asking], redactor: Redactor, run: RunJobs, *, retry: bool = True
    ) -> list[Ruling]:
        """An unreadable reply gets one more try in each run, unless the judge would only repeat it."""

        def job(asking: Asking) -> Job:
            return Job(self.responder, partial(self._request, asking, redactor), redactor, asking.sample)

        found = list(map(Asking.read, askings, run(list(map(job, askings))))) if askings else []
        unreadable = [n for n, ruling in enumerate(found) if ruling.is_unreadable]
        if unreadable and retry and not self.provider.is_deterministic:
            again = [askings[n]._replace(sample=askings[n].sample + RETRY_SAMPLE) for n in unreadable]
            jobs = [replace(job(each), is_reusable=partial(_is_readable, each)) for each in again]
            for n, ruling in zip(unreadable, map(Asking.read, again, run(jobs)), strict=True):
                found[n] = ruling if ruling.choice else found[n]
        return found

    def _request(self, asking: Asking, redactor: Redactor) -> Request:
        # The judge may be another vendor's model, which has no need of anyone's secrets.
        question = Question(*map(redactor.text, asking.question))
        text = self.prompts.render(asking.prompt, question)
        return Request([{"role": "user", "content": text}], {"prompt": asking.prompt, **question._asdict()})


def _is_readable(asking: Asking, reply: Answer) -> bool:
    return asking.read(reply).choice is not None
