"""How a job ended, as it is published: with a report, or with an error in its place."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from promptreg_action.errors import Place, UserError
from promptreg_action.report import markdown
from promptreg_action.report.blame import accusation
from promptreg_action.report.coverage import COVERAGE_LABELS, described
from promptreg_action.report.headlines import headline, short_headline, skipped_line, title
from promptreg_action.report.model import Report, SuiteReport
from promptreg_action.verdict.verdicts import Verdict, worst


class Annotation(NamedTuple):
    """An annotation is a message that the forge shows beside a line of the change."""

    level: str
    title: str
    message: str
    place: Place | None


@dataclass(frozen=True)
class Judged:
    """The job ended with a report."""

    report: Report
    allow_missing_key: bool

    def _is_excused(self, suite: SuiteReport) -> bool:
        return self.allow_missing_key and suite.lacks_key

    @property
    def verdict(self) -> str:
        return self.report.verdict.value

    @property
    def exit_code(self) -> int:
        return worst(suite.verdict for suite in self.report.suites if not self._is_excused(suite)).exit_code

    @property
    def conclusion(self) -> str:
        return "failure" if self.exit_code else "neutral" if self.report.verdict.exit_code else "success"

    @property
    def concerns_the_change(self) -> bool:
        return self.report.verdict is not Verdict.SKIPPED

    @property
    def sentence(self) -> str:
        judged = self.report.judged
        return str(short_headline(judged[0]) if judged else skipped_line(self.report))

    def markdown(self, most_bytes: int, where_the_rest_is: str) -> str:
        return markdown.render_within(self.report, most_bytes, where_the_rest_is)

    def annotations(self) -> list[Annotation]:
        verdicts = [
            Annotation(
                "error" if suite.verdict.exit_code and not self._is_excused(suite) else "warning",
                f"{title(suite)} ({suite.name})",
                str(headline(suite)),
                Place(suite.prompt_path, suite.edited_line) if suite.prompt_path else None,
            )
            for suite in self.report.judged
            if suite.verdict.exit_code or suite.verdict is Verdict.WARNING
        ]
        accusations = [
            Annotation(
                "error", f"This breaks {culprit.category}", str(accusation(culprit)), Place(*words[:2])
            )
            for suite in self.report.judged
            for culprit in (suite.blame.culprits if suite.blame else [])
            for words in (*culprit.words, *culprit.partners)
        ]
        untested = [
            Annotation(
                "notice", COVERAGE_LABELS[each.status], str(described(each)), Place(each.path, each.line)
            )
            for suite in self.report.judged
            for each in suite.changed_instructions
            if each.status != "tested"
        ]
        return [*verdicts, *dict.fromkeys(accusations), *dict.fromkeys(untested)]

    def score(self, side: str) -> str:
        """Give a side's score over all suites that ran. It is empty unless that side answered every case."""
        results = [
            result
            for suite in self.report.suites
            for decision in suite.decisions[:1]
            for result in decision.overall.results
        ]
        outcomes = [status for result in results if (status := getattr(result, side))]
        if not outcomes or "error" in outcomes:
            return ""
        return f"{float(Fraction(outcomes.count('pass'), len(outcomes))):.4f}"


@dataclass(frozen=True)
class Failed:
    """The job ended with an error, and no verdict."""

    error: UserError
    exit_code: int
    concerns_the_change: bool = False
    verdict = "error"
    conclusion = "failure"

    @property
    def sentence(self) -> str:
        return f"No verdict: {self.error}"

    def markdown(self, most_bytes: int, where_the_rest_is: str) -> str:
        return markdown.render_error(self.error)

    def annotations(self) -> list[Annotation]:
        message = f"{self.error.problem}. {self.error.remedy}"
        return [Annotation("error", "promptreg gave no verdict", message, self.error.place)]


Result = Judged | Failed
