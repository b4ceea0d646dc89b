"""The report as JUnit XML. It holds a failure or an error only where the gate stops the change."""

from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from promptreg_action.report import details
from promptreg_action.report.headlines import headline, title
from promptreg_action.report.model import Report, SuiteReport
from promptreg_action.report.sections import sections
from promptreg_action.report.usage import usage_line
from promptreg_action.text import visible
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.verdicts import Verdict

ANSWER_LENGTH = 2000
_TALLIES = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report) -> str:
    return _document([_suite(suite, suite.name) for suite in report.suites])


def render_comparison(reports: Sequence[Report]) -> str:
    return _document(
        [
            _suite(suite, f"{suite.name} ({report.candidate.label})")
            for report in reports
            for suite in report.suites
        ]
    )


def _document(suites: list[Element]) -> str:
    root = Element("testsuites", name="promptreg")
    root.extend(suites)
    for element in (root, *suites):
        for attribute, tag in _TALLIES.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    # A CI runner obeys a line of its log that starts with two colons.
    text = ElementTree.tostring(root, encoding="unicode").replace("::", ":&#58;")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _suite(suite: SuiteReport, name: str) -> Element:
    name = visible(name)
    element = Element("testsuite", name=name)
    verdict = SubElement(element, "testcase", classname=name, name="verdict")
    if suite.verdict is Verdict.SKIPPED:
        SubElement(verdict, "skipped", message="nothing that the suite reads has changed")
        return element
    sentence = visible(f"{title(suite)}. {headline(suite)}")
    if suite.verdict.exit_code:
        kind = "failure" if suite.verdict.exit_code == 1 else "error"
        SubElement(verdict, kind, message=sentence, type=suite.verdict.value)
    listed = [f"{heading}: {line}" for heading, lines, *_ in sections(suite) for line in lines]
    lines = [*listed, *details.remarks(suite), *filter(None, [usage_line(suite)])]
    SubElement(verdict, "system-out").text = "\n".join([sentence, *(visible(str(line)) for line in lines)])
    if decision := suite.decision:
        blocking = {result for score in decision.scores if score.blocks for result in score.counted}
        for result in decision.results:
            case = SubElement(element, "testcase", classname=f"{name}.{visible(result.case.category)}")
            case.set("name", visible(result.case.name))
            _mark(case, result, suite, counts=decision.policy.counts(result.case), blocks=result in blocking)
    for each in suite.not_run:
        case = SubElement(
            element, "testcase", classname=f"{name}.{visible(each.category)}", name=visible(each.name)
        )
        SubElement(case, "skipped", message="not run: early stopping")
    return element


def _mark(case: Element, result: CaseResult, suite: SuiteReport, *, counts: bool, blocks: bool) -> None:
    if not result.compared:
        reason = next(outcome.error for outcome in (*result.candidate, *result.baseline) if outcome.error)
        SubElement(
            case, "error" if suite.verdict is Verdict.INCONCLUSIVE else "skipped", message=visible(reason)
        )
    elif result.after == "fail":
        if not counts:
            kind, message = "skipped", "disputed" if result.case.disputed else "known failure"
        elif result.before == "fail":
            kind, message = "skipped", "fails on both sides"
        elif suite.verdict.exit_code == 1 and blocks:
            kind, message = "failure", "; ".join(str(details.failure(c)) for c in result.candidate[0].failed)
        else:
            kind, message = "skipped", "fails, but does not block"
        lines = (
            f"{label}: {visible(str(line))}" for label, line in details.case_lines(result, ANSWER_LENGTH)
        )
        SubElement(case, kind, message=visible(message)).text = "\n".join(lines)
