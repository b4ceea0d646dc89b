"""Loads a golden set."""

import itertools
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from promptreg_action import phrase
from promptreg_action.checks.base import InvalidCheck
from promptreg_action.checks.calls import CallsMatch
from promptreg_action.checks.cases import Case
from promptreg_action.checks.judged import GroundedIn
from promptreg_action.checks.replies import CheckSettings
from promptreg_action.checks.sources import readable
from promptreg_action.digest import digest
from promptreg_action.errors import Complain, Place, UserError, at, suggest
from promptreg_action.phrase import Phrase, count
from promptreg_action.suite.attachments import attachments_in, is_attachment
from promptreg_action.suite.checks import CheckReader
from promptreg_action.suite.config import Origin
from promptreg_action.suite.documents import Mapping
from promptreg_action.suite.files import Files
from promptreg_action.suite.golden import promptfoo
from promptreg_action.suite.golden.cases import (
    KNOWN_KEYS,
    CaseReader,
    Defaults,
    read_calls_match,
    read_must_pass,
)
from promptreg_action.suite.golden.columns import Columns, guess_columns, mapping_hint
from promptreg_action.suite.golden.perturbation import NOISY, perturb
from promptreg_action.suite.golden.rows import QUERY_LIST, SUFFIXES, read_rows, split_sheet
from promptreg_action.suite.golden.scripts import has_turns, idle_keys
from promptreg_action.suite.prompts.github_models import is_prompt_file
from promptreg_action.suite.prompts.sources import sources_of
from promptreg_action.suite.settings import PerturbationSettings, VariantSettings
from promptreg_action.values import listed

FIRST_CASES = (
    "The suite has no cases yet. Draft some from the prompt with `promptreg suggest`, from a list of queries "
    "with `promptreg init --queries FILE`, or from production with `promptreg import logs FILE`."
)
SOURCES = ("clean", "noisy", "real")


@dataclass(frozen=True)
class GoldenSet:
    """A golden set is a suite's cases, with any warnings about them."""

    cases: list[Case]
    warnings: list[Phrase]


def load_golden(
    files: Files, patterns: Sequence[str], settings: VariantSettings, origin: Origin
) -> GoldenSet:
    named_at = origin.place("golden")
    patterns = patterns or [
        source.path
        for source in sources_of(settings.prompt, origin)
        if not source.command and is_prompt_file(source.path, files.text(source.path, origin.place("prompt")))
    ]
    if not patterns:
        raise UserError(
            f"'{origin.name}' has no `golden`", "Add it: the file that holds the cases.", named_at
        )
    columns = Columns(settings.columns, origin.place("columns"))
    rows = {
        (path, sheet): read_rows(files, path, sheet, columns, named_at)
        for path, sheet in _sources(files, patterns, named_at)
    }
    # Hand-picked clean cases flatter a prompt, so wherever there are others each source shows its own score.
    has_sources = settings.noise or any(
        row.get("source") in SOURCES or "twin_of" in row for each in rows.values() for row in each
    )
    defaults = defaults_of(files, settings, origin, [*settings.slices, *["source"] * bool(has_sources)])
    read = [case for (path, sheet), each in rows.items() for case in _cases(each, path, sheet, defaults)]
    cases = [case for case in read if case.checks or settings.no_worse]
    if not cases:
        raise UserError("no case has a check, so nothing could be measured", "Give them one.", read[0].place)
    _refuse_near_names(cases)
    for name in settings.slices:
        if not any(label.startswith(f"{name}=") for case in cases for label in case.slices):
            fields = {key for case in cases for key in (*case.written, *case.vars)}
            raise UserError(
                f"`slices` names '{name}', which no case has", suggest(name, fields), origin.place("slices")
            )
    if all(case.perturbed_from for case in cases):
        raise UserError(
            "every case is a perturbed copy of another", "Add the cases that they came from.", named_at
        )
    cases = [_with_attachments(case, files, origin.folder) for case in cases]
    if settings.template == "nunjucks":
        cases = [promptfoo.with_file_texts(case, files, origin.folder) for case in cases]
    if settings.noise:
        cases += perturbed_cases_of(cases, settings.noise)
    uses = Counter(case.id for case in cases)
    cases = [replace(c, name=c.address) if uses[c.id] > 1 else c for c in cases]
    return GoldenSet(cases, list(_warnings([case for case in read if not case.perturbed_from], settings)))


def written_queries(
    files: Files, patterns: Sequence[str], settings: VariantSettings, origin: Origin
) -> set[str]:
    """Collect the queries, also of cases that cannot run yet, such as drafts with no check."""
    columns, named_at = Columns(settings.columns, origin.place("columns")), origin.place("golden")
    found: set[str] = set()
    for pattern in patterns:
        with suppress(UserError):
            for path, sheet in _sources(files, [pattern], named_at):
                rows = read_rows(files, path, sheet, columns, named_at)
                found.update(str(row["query"]).strip() for row in rows if "query" in row)
                firsts = (listed(row["turns"])[:1] for row in rows if has_turns(row))
                found.update(
                    str(t.get("query") if isinstance(t, dict) else t).strip() for ts in firsts for t in ts
                )
    return found


def _with_attachments(case: Case, files: Files, folder: str) -> Case:
    later = case.script.later if case.script else ()
    if not (case.vars or case.history or later or is_attachment(case.query)):
        return case
    folders = [folder, posixpath.dirname(case.place.path)]
    found = attachments_in([case.query, *later, dict(case.vars), case.history], files, folders, case.place)
    return replace(case, attachments=found) if found else case


def _warnings(cases: Sequence[Case], settings: VariantSettings) -> Iterator[Phrase]:
    keys = Counter(key for case in cases for key in case.written)
    for key, number in keys.items():
        if key not in (*KNOWN_KEYS, "must_pass") and re.match("(?i)expect|must_", key):
            yield Phrase("{} is not checked: promptreg has no such check ({}).", key, count(number, "case"))
    if unclear := [case.name for case in cases if read_must_pass(case.written, case.place.path) is None]:
        yield Phrase("must_pass has no effect unless it is true or false: {}.", phrase.listed(unclear))
    yield from _blank_inputs(cases, settings)
    yield from (message for _, message in idle_keys(cases, settings))
    lost = Counter(
        str(name) for case in cases for name in set(map(str, listed(case.written.get("not_converted"))))
    )
    for name, number in lost.items():
        yield Phrase("{} is not checked: it has no counterpart here ({}).", name, count(number, "case"))
    if idle := [case.name for case in cases if not (case.checks or settings.no_worse)]:
        yield Phrase(
            "Not run, because they have no check: {} ({}).", count(len(idle), "case"), phrase.listed(idle)
        )
    if drafts := sum(bool(case.written.get("draft") and case.checks) for case in cases):
        yield Phrase("Still to be reviewed: the expectations of {} marked `draft`.", count(drafts, "case"))


def _blank_inputs(cases: Sequence[Case], settings: VariantSettings) -> Iterator[Phrase]:
    if names := [case.name for case in cases if not (case.query.strip() or case.history)]:
        yield Phrase("The query is blank in {}: {}.", count(len(names), "case"), phrase.listed(names))
    blank: dict[str, list[str]] = {}
    for case in cases:
        for name in (check.value for check in case.checks_of(GroundedIn) if check.value is not True):
            if not readable({**settings.vars, **case.with_files_read(case.variables)}.get(name)).strip():
                blank.setdefault(name, []).append(case.name)
    for name, names in blank.items():
        template = "`grounded_in` has nothing to go by in {}, because {} is blank: {}."
        yield Phrase(template, count(len(names), "case"), name, phrase.listed(names))


def perturbed_cases_of(cases: Sequence[Case], noise: PerturbationSettings) -> list[Case]:
    """Perturb each case that is not perturbed itself, and has no perturbed version written out."""
    done = {case.perturbed_from for case in cases}
    plain_cases = (
        case
        for case in cases
        if case.query_name
        and NOISY not in case.slices
        and case.id not in done
        and not is_attachment(case.query)
    )
    return [perturbed for case in plain_cases if (perturbed := perturb(case, noise.kinds, noise.protect))]


def defaults_of(
    files: Files, settings: VariantSettings, origin: Origin, sliced_fields: list[str]
) -> Defaults:
    def complain(key: str) -> Complain:
        return at(origin.place(key), "the suite")

    reader = CheckReader(files, origin.folder)
    try:
        execute = settings.execute and reader.function(settings.execute)
    except InvalidCheck as invalid:
        raise complain("execute")(f"has an `execute` {invalid.problem}", invalid.remedy) from None
    check_settings = CheckSettings(
        settings.intent_field,
        read_calls_match(settings.calls_match, CallsMatch(), complain("calls_match")),
        settings.clarify_tool,
        execute,
    )
    checks = reader.entries(settings.checks, complain("checks"))
    query_name = settings.query_as or next(iter(settings.columns.get("query", ())), "query")
    return Defaults(
        reader,
        checks,
        check_settings,
        sliced_fields,
        query_name,
        bool(settings.no_worse),
        has_user=bool(settings.simulated_user),
        has_stubs=settings.stubs is not None,
    )


def _sources(files: Files, patterns: Sequence[str], named_at: Place) -> list[tuple[str, str | None]]:
    """List each golden file, with its sheet if one is named."""
    found: list[tuple[str, str | None]] = []
    for pattern, sheet in map(split_sheet, patterns):
        # While a workbook is open, Excel keeps a lock file of the same suffix beside it.
        paths = (
            [pattern]
            if files.exists(pattern)
            else [
                path
                for path in files.snapshot.match(pattern)
                if path.lower().endswith((*SUFFIXES, *[QUERY_LIST] * pattern.endswith(QUERY_LIST)))
                and "~$" not in path
            ]
        )
        if not paths:
            missing = files.missing(pattern, named_at)
            is_a_new_folder = "." not in posixpath.basename(pattern) and missing.remedy.startswith("Correct")
            raise UserError(missing.problem, FIRST_CASES, named_at) if is_a_new_folder else missing
        found += [(path, sheet) for path in paths]
    return list(dict.fromkeys(found))


def _cases(rows: list[Mapping], path: str, sheet: str | None, defaults: Defaults) -> list[Case]:
    cases: dict[str, Case] = {}
    # Where only some cases have a category, the others have more likely lost theirs.
    category = (
        None if any("category" in row for row in rows) else sheet or posixpath.basename(path).split(".")[0]
    )
    has_queries = any("query" in row for row in rows)
    for row in rows:
        has_query = "query" in row or has_turns(row)
        if has_queries and not has_query and row.get("vars"):
            remedy = "Add it: the file's other cases have one."
            raise UserError("this case has no `query`", remedy, Place(path, row.line))
        if not (row.get("vars") or has_query) and (keys := row.keys() - KNOWN_KEYS) and guess_columns(keys):
            raise UserError("this case has no `query`", mapping_hint(row), Place(path, row.line))
        case = CaseReader(row, path, defaults, category).case()
        if row.get("id") is None:
            name = next(name for name in _ids_from_content(case) if name not in cases)
            case = replace(case, id=name, name=name)
        if case.id in cases:
            raise UserError(
                f"the id '{case.id}' is already used on line {cases[case.id].place.line}",
                "Give each case in a file its own id.",
                case.place,
            )
        cases[case.id] = case
    if not cases:
        raise UserError(
            "the golden set is empty", "Add a case: with none, nothing is measured.", Place(path, 1)
        )
    if sheet:  # two sheets may well number their rows alike
        return [replace(c, id=f"{sheet}/{c.id}", name=f"{sheet}/{c.id}") for c in cases.values()]
    return list(cases.values())


def _ids_from_content(case: Case) -> Iterator[str]:
    """Yield ids to try.

    The first is from the query alone, so that editing the rest of the row keeps the id.
    """
    query = unicodedata.normalize("NFC", case.query)
    words = "-".join(re.findall(r"\w+", query[:100].casefold())[:3])[:24] or "case"
    yield f"{words}-{digest(query)[:4]}"
    whole = f"{words}-{digest([query, case.vars, case.history, *case.further_inputs])[:6]}"
    yield whole
    yield from (f"{whole}-{number}" for number in itertools.count(2))


def _refuse_near_names(cases: list[Case]) -> None:
    first_with: dict[tuple[str, str], tuple[str, Case]] = {}
    seen: set[tuple[str, str]] = set()
    for case in cases:
        for kind, name in {("category", case.category), *(("slice", label) for label in case.slices)} - seen:
            seen.add((kind, name))
            folded = re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold()).rstrip(".,;")
            spelling, first = first_with.setdefault((kind, folded), (name, case))
            if spelling != name:
                raise UserError(
                    f"the {kind} '{name}' is spelt '{spelling}' at {first.place}",
                    f"Use one spelling, or the {kind} would be scored in two halves.",
                    case.place,
                )
