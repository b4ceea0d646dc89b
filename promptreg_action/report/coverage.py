"""What the views say about instructions and the cases that test them."""

from collections.abc import Sequence
from typing import Any

from promptreg_action.phrase import Phrase, Quoted, count, listed
from promptreg_action.report.model import Covered, SuiteCoverage
from promptreg_action.text import clip

TEXT_LENGTH = 200
COVERAGE_LABELS = {
    "untested": "No case tests this",
    "unknown": "No case is known to test this",
    "harmful": "This breaks a case",
}
UNTESTED_MEANS = Phrase(
    "No case depends on an untested instruction. It may be dead text, which you can delete, "
    "or a case may be missing: `promptreg suggest` drafts such cases."
)


def with_status(instructions: Sequence[Covered], status: str) -> list[Covered]:
    return [each for each in instructions if each.status == status]


def explanation(each: Covered) -> Phrase | None:
    if each.status == "tested":
        line = Phrase("without it, {} fails", listed(each.cases)) if each.cases else None
        others = [result.case.name for result in each.witnesses[1:]]
        return Phrase("{}, and probably {}", line, listed(others)) if line and others else line
    if each.status == "harmful":
        return Phrase(f"with it, {{}} fail{'s' * (len(each.cases) == 1)}", listed(each.cases))
    if not each.is_sent:
        return Phrase("not sent to the model for any case")
    if each.partner:
        template = "redundant with line {} of {}: {} fails only without both"
        return Phrase(template, each.partner.line, each.partner.path, listed(each.cases))
    return None


def changed_sections(changed: Sequence[Covered]) -> list[tuple[str, list[Phrase]]]:
    """Give the headings and lines for the report of a check."""
    found = []
    for status, claim in (
        ("harmful", "the cause of a loss that does not block"),
        ("untested", "not tested by any case"),
        ("unknown", "possibly untested; `promptreg coverage` finds out"),
    ):
        some = with_status(changed, status)
        verb = "is" if len(some) == 1 else "are"
        heading = f"{len(some)} of {count(len(changed), 'changed instruction')} {verb} {claim}"
        found.append((heading, [Phrase("{}:{} {}", each.path, each.line, described(each)) for each in some]))
    return found


def described(each: Covered) -> Phrase:
    line = Phrase(f"{each.change}: {{}}", Quoted(clip(each.text, TEXT_LENGTH)))
    return Phrase("{} ({})", line, why) if (why := explanation(each)) else line


def total(suite: SuiteCoverage) -> Phrase:
    tested, untested, unknown = (
        with_status(suite.instructions, s) for s in ("tested", "untested", "unknown")
    )
    whole = len(suite.instructions)
    share = Phrase(f"{len(tested) / max(1, whole):.0%}")
    line = Phrase("{}: {} of {} tested ({})", suite.name, len(tested), count(whole, "instruction"), share)
    if untested:
        tokens = count(sum(each.tokens for each in untested if each.is_sent), "token")
        line = Phrase("{}; {} untested, at about {} in each request", line, len(untested), tokens)
    return Phrase("{}; {} unknown.", line, len(unknown)) if unknown else Phrase("{}.", line)


def closing_lines(suite: SuiteCoverage) -> list[Phrase]:
    meaning = [UNTESTED_MEANS] if with_status(suite.instructions, "untested") else []
    return [*meaning, *suite.notes, Phrase("Calls: {} live, {} cached.", *suite.calls[:2])]


def place_and_text(each: Covered) -> dict[str, Any]:
    return {"path": each.path, "line": each.line, "text": each.text}


def as_json(suite: SuiteCoverage) -> dict[str, Any]:
    instructions = [
        {
            **place_and_text(each),
            "status": each.status,
            "cases": list(each.cases) if each.status == "tested" else [],
            "tokens": each.tokens,
            "sent": each.is_sent,
            "redundant_with": each.partner and place_and_text(each.partner),
        }
        for each in suite.instructions
    ]
    calls = {"live": suite.calls.live, "cached": suite.calls.cached}
    return {
        "name": suite.name,
        "calls": calls,
        "instructions": instructions,
        "notes": list(map(str, suite.notes)),
    }
