"""Measures some instructions, and remembers which case tests each."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from promptreg_action.analysis.coverage.search import Search
from promptreg_action.analysis.coverage.trials import Trials
from promptreg_action.digest import digest
from promptreg_action.report.model import Covered
from promptreg_action.suite.passages import words_of
from promptreg_action.suite.prompts.instructions import Instruction

CHARACTERS_PER_TOKEN = 4
STEM = 5  # letters: "refunds" finds "refunded"


class Memory:
    """This remembers which case tested each instruction. That case is tried first, and measured again."""

    def __init__(self, trials: Trials) -> None:
        origin = trials.files.variant.origin
        self._store, self._subject = (
            trials.samples.plan.scheduler.cache.store,
            ["coverage", origin.config_path, origin.name],
        )
        self._numbers = {case.address: n for n, case in enumerate(trials.samples.comparison.cases)}
        self._known: dict[str, str] = {}
        with suppress(TypeError, ValueError):
            self._known = {key: str(case) for key, case in dict(self._store.memo(self._subject)).items()}

    def case_for(self, text: str) -> int | None:
        return self._numbers.get(self._known.get(digest(text), ""))

    def keep(self, cases: Mapping[str, int]) -> None:
        addresses = {number: address for address, number in self._numbers.items()}
        self._store.put_memo(self._subject, self._known | {digest(t): addresses[n] for t, n in cases.items()})


def counted_cases(trials: Trials) -> list[int]:
    """List the cases that could block a change."""
    comparison = trials.samples.comparison
    return [n for n, case in enumerate(comparison.cases) if comparison.policy.counts(case)]


def measure(
    trials: Trials, cases_of: Mapping[Instruction, Iterable[int]], hints: Mapping[Instruction, int | None]
) -> tuple[dict[Instruction, Covered], Search]:
    """`cases_of` gives the cases to try for each instruction."""
    files, comparison = trials.files, trials.samples.comparison
    numbers = {each: number for number, each in enumerate(files.instructions)}
    sent_to: dict[Instruction, list[int]] = {each: [] for each in cases_of}
    wanted = {each: set(cases) for each, cases in cases_of.items()}
    for case in sorted(set[int]().union(*wanted.values())):
        for each in (each for each in wanted if case in wanted[each] and each.is_in(files.sent_text(case))):
            sent_to[each].append(case)
    stems = {case: _stems_of_case(trials, case) for case in set[int]().union(*sent_to.values())}
    frequency = Counter(stem for own in stems.values() for stem in own)

    def likeliest_first(each: Instruction) -> list[int]:
        own, passing = _stems(each.text), (c for c in sent_to[each] if trials.first[c].status == "pass")
        return sorted(
            passing, key=lambda c: (c != hints.get(each), -sum(1 / frequency[s] for s in own & stems[c]))
        )

    search = Search(trials.passes, {numbers[each]: likeliest_first(each) for each in cases_of}).complete()
    found = {}
    for each in cases_of:
        status, failing, partner = search.results[numbers[each]]
        # A case with no answer may be the one that tests it. An application's may not have got as far as it.
        unanswered = (c for c in wanted[each] if trials.first[c].status == "error")
        if status == "untested" and any(
            c in sent_to[each] or files.variant.subject.builds_its_own_requests for c in unanswered
        ):
            status = "unknown"
        if sent_to[each] and not any(outcome.status == "pass" for outcome in trials.first):
            status = "unknown"
        found[each] = covered(trials, each, status)._replace(
            cases=() if failing is None else (comparison.cases[failing].name,),
            partner=None if partner is None else covered(trials, files.instructions[partner], status),
        )
    return found, search


def covered(trials: Trials, instruction: Instruction, status: str) -> Covered:
    clean, tokens = trials.samples.comparison.redactor.text, -(-len(instruction.text) // CHARACTERS_PER_TOKEN)
    return Covered(
        instruction.path,
        instruction.line,
        clean(instruction.text),
        status,
        tokens,
        trials.files.is_sent(instruction),
        written=clean(trials.files.text(instruction.path)[slice(*instruction.span)]),
    )


def measure_all(trials: Trials) -> tuple[dict[Instruction, Covered], Search]:
    instructions: Sequence[Instruction] = trials.files.instructions
    memory, cases = Memory(trials), counted_cases(trials)
    hints = {each: memory.case_for(each.text) for each in instructions}
    found, search = measure(trials, dict.fromkeys(instructions, cases), hints)
    tested = ((n, result.case) for n, result in search.results.items() if result.status == "tested")
    memory.keep({instructions[number].text: case for number, case in tested if case is not None})
    return found, search


def _stems(text: str) -> set[str]:
    return {word[:STEM] for word in words_of(text)}


def _stems_of_case(trials: Trials, number: int) -> set[str]:
    case, answer = trials.samples.comparison.cases[number], trials.first[number].answer
    said = [answer.text[:1000], *(call.get("name") for call in answer.tool_calls)] if answer else []
    return _stems(str([case.query[:1000], case.category, *said, str([*case.written.values()])[:2000]]))
