"""`suggest`: drafts cases for the untested instructions, and keeps those that are shown to test one."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import partial

from promptreg_action.analysis.coverage import suggestions
from promptreg_action.analysis.coverage.search import Search, Trial
from promptreg_action.analysis.coverage.trials import Trials
from promptreg_action.commands.coverage import Consent, first_trials, measured, require_consent
from promptreg_action.commands.drafts import Draft, comparison_on, has_cases, write_drafts
from promptreg_action.commands.workspace import Workspace
from promptreg_action.comparison.comparisons import Comparison, without_baseline
from promptreg_action.comparison.plan import Plan
from promptreg_action.comparison.samples import Samples
from promptreg_action.digest import digest
from promptreg_action.engine.dispatch import Stopped
from promptreg_action.engine.jobs import Job, Responder
from promptreg_action.engine.scheduler import Budget
from promptreg_action.errors import UserError
from promptreg_action.onboarding.init.drafts import SAMPLE_QUERY, unreviewed
from promptreg_action.phrase import Phrase, Quoted, count
from promptreg_action.records import NoAnswer, Request
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.config import Suite
from promptreg_action.suite.passages import words_of
from promptreg_action.suite.prompts.instructions import Instruction
from promptreg_action.text import clip

_Candidate = tuple[Instruction, Draft]
_ANY_ANSWER = {"checks": [{"length": {"min": 1}}]}


def suggest(work: Workspace, calls: int | None, consent: Consent) -> Iterator[Phrase]:
    suite, variant = work.one_variant("suggest")
    comparison, had_cases = _comparison(suite, variant)
    if variant.subject.builds_its_own_requests and not comparison.judge:
        raise UserError(
            "an application cannot write cases", "Give the suite a `judge`, which will.", suite.origin.place()
        )
    require_consent(comparison, consent)
    samples = Samples(Plan.of(comparison, work.scheduler))
    with closing(comparison):
        found = measured(samples, calls if had_cases else 0)[1]
    wanted = [i for i, each in found.items() if each.is_sent and (each.status == "untested" or not had_cases)]
    if unknown := sum(each.status == "unknown" for each in found.values()) * had_cases:
        yield Phrase(
            "Left out, since they may be tested: {}. See `promptreg coverage`.", count(unknown, "instruction")
        )
    if not wanted:
        yield Phrase(
            "No instruction that is sent to the model is known to be untested, so nothing was written."
        )
        return
    candidates = _candidates(samples, wanted, list(found))
    verified = _Verification(work, suite, variant, samples.plan.budget).verified(candidates)
    for each in wanted:
        text = Quoted(clip(found[each].text, 80))
        result = (
            Phrase("tested by {}", Quoted(clip(verified[each]["query"], 80))) if each in verified else None
        )
        yield Phrase("{}:{} {}: {}", each.path, each.line, text, result or Phrase("no case found"))
    yield Phrase(
        "\nOf {}, {} passed with the instruction and failed without it. Calls: {} live, {} cached.",
        count(len(candidates), "candidate case"),
        len(verified),
        *samples.plan.budget.calls[:2],
    )
    if samples.plan.budget.capped:
        yield Phrase("max_calls was reached. Run it again to go on: answers so far are cached.")
    if not verified:
        yield Phrase(
            "Nothing was written. The model may obey these without being told, or may write poor cases."
        )
        return
    yield from write_drafts(work, variant, list(_as_drafts(verified, comparison)), "suggested")
    yield Phrase(
        "A model wrote them. Check that each expects the right answer, and then delete its `draft` key."
    )
    if suite.settings.critical is not None:
        yield Phrase("A new category blocks only once it is listed under `critical`.")


def _comparison(suite: Suite, variant: Variant) -> tuple[Comparison, bool]:
    """Without cases, a greeting shows what the model is sent."""
    if has_cases(variant):
        return without_baseline(suite, variant), True
    placeholder = r"\{(\w+)\}" if suite.settings.template == "format" else r"\{\{-?\s*(\w+)"
    names = {name for passage in variant.prompt.passages for name in re.findall(placeholder, passage.text)}
    names -= {"query", "history", suite.settings.query_as, *suite.settings.vars}
    return comparison_on(suite, variant, unreviewed([SAMPLE_QUERY], sorted(names)), checks=None), False


def _writer(comparison: Comparison) -> Responder:
    return (comparison.judge or comparison.candidate.variant).responder


def _candidates(
    samples: Samples, wanted: Sequence[Instruction], prompt: Sequence[Instruction]
) -> list[_Candidate]:
    comparison, has_judge = samples.comparison, bool(samples.comparison.judge)
    variables = dict(comparison.cases[0].vars)
    categories = list(
        dict.fromkeys(case.category for case in comparison.cases if not case.written.get("draft"))
    )

    def request(instruction: Instruction) -> Request:
        whole = "\n".join(each.text for each in prompt)
        task = suggestions.task(instruction.text, whole, categories, list(variables), has_judge=has_judge)
        text = comparison.redactor.text(task)
        return Request([{"role": "user", "content": text}], {"query": text, "prompt": "suggest"})

    jobs = [Job(_writer(comparison), partial(request, each), comparison.redactor) for each in wanted]
    with closing(comparison):
        replies = samples.plan.scheduler.run(
            jobs, samples.plan.budget, f"{comparison.suite.name}: writing cases"
        )
    failures = [each for each in replies if isinstance(each, NoAnswer)]
    if len(failures) == len(replies):
        raise failures[0].refusal or UserError(
            f"the model wrote no case: {failures[0].reason}", "Run it again."
        )
    known = {case.query for case in comparison.cases}
    return [
        (instruction, case)
        for instruction, reply in zip(wanted, replies, strict=True)
        if not isinstance(reply, NoAnswer)
        for case in suggestions.candidates_in(reply.text, variables, has_judge=has_judge)
        if case["query"] not in known
    ]


class _Verification:
    def __init__(self, work: Workspace, suite: Suite, variant: Variant, budget: Budget) -> None:
        self._work, self._budget = work, budget
        self._comparison_on = partial(comparison_on, suite, variant, no_worse=None)

    def verified(self, candidates: Sequence[_Candidate]) -> dict[Instruction, Draft]:
        """Try the candidates with the model's own checks, and then with checks made from the two answers."""
        found = self._first_that_tests([each for each in candidates if _inputs(each[1]) != each[1]])
        return found | self._first_that_tests(
            self._with_new_checks([c for c in candidates if c[0] not in found])
        )

    def _trials(self, candidates: Sequence[_Candidate]) -> tuple[Trials, list[tuple[int, _Candidate]]] | None:
        """Give the trials, and for each of their cases the number of its instruction and its candidate."""
        valid = []
        for candidate in candidates:
            with suppress(UserError), closing(self._comparison_on([candidate[1]])):
                valid.append(candidate)
        if not valid:
            return None
        cases = [{**case, "id": n, "category": "drafts"} for n, (_, case) in enumerate(valid)]
        samples = Samples(Plan.of(self._comparison_on(cases), self._work.scheduler, self._budget))
        with closing(samples.comparison):
            trials = first_trials(samples)
        numbers = {each: number for number, each in enumerate(trials.files.instructions)}
        return trials, [(numbers.get(candidate[0], -1), candidate) for candidate in valid]

    def _first_that_tests(self, candidates: Sequence[_Candidate]) -> dict[Instruction, Draft]:
        found: dict[Instruction, Draft] = {}
        if made := self._trials(candidates):
            trials, numbered = made
            with closing(trials.samples.comparison):
                for case, (number, (instruction, draft)) in enumerate(numbered):
                    if number >= 0 and instruction not in found and trials.first[case].status == "pass":
                        result = Search(trials.passes, {number: [case]}).complete().results[number]
                        found |= {instruction: draft} if result.status == "tested" else {}
        return found

    def _with_new_checks(self, candidates: Sequence[_Candidate]) -> list[_Candidate]:
        checked = []
        if made := self._trials([(each, _inputs(draft) | _ANY_ANSWER) for each, draft in candidates]):
            trials, numbered = made
            with closing(trials.samples.comparison), suppress(Stopped):
                for case, (number, (instruction, draft)) in enumerate(numbered):
                    if number < 0 or not (kept := trials.first[case].answer):
                        continue
                    removed = trials.outcomes([Trial(frozenset([number]), case)])[0].answer
                    texts = (
                        instruction.text,
                        draft["query"],
                        kept.text,
                        removed.text if removed else kept.text,
                    )
                    if check := suggestions.check_from_answers(*texts):
                        checked.append((instruction, _inputs(draft) | check))
        return checked


def _inputs(draft: Draft) -> Draft:
    return {key: value for key, value in draft.items() if key in ("category", "query", "vars")}


def _as_drafts(verified: dict[Instruction, Draft], comparison: Comparison) -> Iterator[Draft]:
    sizes, settings = (
        Counter(case.category for case in comparison.cases),
        _writer(comparison).answerer.settings,
    )
    spellings = {"_".join(words_of(name)): name for name in sizes}
    for instruction, draft in verified.items():
        own = "_".join(words_of(instruction.text)[:4])
        category = spellings.get(name := str(draft.get("category", own)), name)
        # In a large category, one lost case is within the threshold.
        if category == "overall" or (sizes[category] + 1) * comparison.policy.threshold_of(category) >= 1:
            category = spellings.get(own, own)
        sizes[category] += 1
        marks = {"instruction": instruction.text, "model_written": settings.name, "draft": True}
        case = {"id": f"suggested-{digest([instruction.text, draft])[:6]}", "category": category}
        yield comparison.redactor.value({**case, **draft, **case, **marks})
