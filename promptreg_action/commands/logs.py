"""`import logs`: drafts cases from production traffic."""

import json
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from promptreg_action.api_keys import keys_in
from promptreg_action.commands.drafts import Draft, comparison_on, write_drafts
from promptreg_action.commands.workspace import Workspace
from promptreg_action.commands.writing import create_all
from promptreg_action.digest import digest
from promptreg_action.engine.traces.redaction import Redactor
from promptreg_action.errors import Place, UserError
from promptreg_action.onboarding.init.drafts import as_yaml
from promptreg_action.onboarding.logs.conversations import Conversation, conversation_in, has_a_known_layout
from promptreg_action.onboarding.logs.records import Unreadable, records_in
from promptreg_action.onboarding.logs.sampling import Sample
from promptreg_action.onboarding.logs.traces import Traces, is_inner
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.providers.dotenv_files import dotenv_files
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.config import Suite
from promptreg_action.suite.limits import MOST_TURNS
from promptreg_action.text import clip

USUAL_SIZE, LARGEST_SIZE = 50, 1000
LONGEST_CONVERSATION = 12_000  # characters
LONGEST_ANSWER = 1000
_NO_MESSAGE = "with no message from a user"
_PERSONAL_DATA = {
    "an email address": r"[\w.+-]@[\w-]+\.\w",
    "a phone, card or account number": r"\d(?:[ ().-]{0,2}\d){8}",
}


def import_logs(
    work: Workspace, source: str, size: int | None, *, as_turns: bool = False
) -> Iterator[Phrase]:
    if (size := size or USUAL_SIZE) > LARGEST_SIZE:
        raise UserError(f"--size is over the limit of {LARGEST_SIZE}", "Someone has to review each case.")
    config = work.config_path(given=work.config or str(work.repo.root))
    suite, variant = work.one_variant("import logs") if (work.repo.root / config).exists() else (None, None)
    sample, traces, skipped, read = Sample(), Traces(), Counter[str](), 0
    for record in records_in(Path(source)):
        found, read = _conversation(record), read + 1
        if isinstance(found, Unreadable):
            skipped[found.reason] += 1
        else:
            sample.offer_all(traces.add(record, found))
    sample.offer_all(traces.rest())
    reasons = [Phrase(f"{number} {reason}") for reason, number in skipped.most_common()]
    redactor, queries = _redactor(work, variant, config), variant.written_queries if variant else set()
    drafts = [_draft(each, redactor) for each in sample.varied(min(size + len(queries), 2 * LARGEST_SIZE))]
    if as_turns:
        drafts = _as_conversations(drafts)
    drafts = [each for each in drafts if each.get("turns", [each])[0]["query"].strip() not in queries][:size]
    if read == skipped.total():
        hint = " Spans hold messages only if their capture is switched on." * (_NO_MESSAGE in skipped)
        remedy = f"docs/coverage.md lists the formats.{hint}"
        raise UserError(
            f"no conversation in {count(read, 'record')}: {listed(reasons or ['empty'])}",
            remedy,
            Place(source),
        )
    yield Phrase("Read {}, of which {} held a conversation.", count(read, "record"), read - skipped.total())
    if skipped:
        yield Phrase("Skipped {}: {}.", count(skipped.total(), "record"), listed(reasons))
    if not drafts:
        yield Phrase("The golden set has all of these queries already, so nothing was written.")
        return
    if suite and variant:
        drafts, reasons = _fitting(suite, variant, drafts)
        yield from reasons
        if not drafts:
            raise UserError("no draft fits the suite, so nothing was written", "See the lines above.")
        yield from write_drafts(work, variant, drafts, "from-logs")
    else:
        create_all(work.repo.root, {(path := "golden/from-logs.yaml"): as_yaml(drafts)})
        yield Phrase("Wrote {} to {}.", count(len(drafts), "draft"), path)
    yield Phrase("They differ from each other as much as possible, and near-duplicates were left out.")
    if not (variant and (variant.settings.no_worse or variant.settings.checks)):
        yield Phrase("They run once they have a check. Give each one, or set `no_worse` on the suite.")
    yield from _warnings(drafts)


def _conversation(record: object) -> Conversation | Unreadable:
    try:
        found = (
            record if isinstance(record, Unreadable) else conversation_in(record, is_inner=is_inner(record))
        )
    except RecursionError:
        return Unreadable("nested too deeply")
    if not isinstance(found, Conversation):
        return found or Unreadable(
            _NO_MESSAGE if has_a_known_layout(record) else "in a layout that is not known"
        )
    texts = [found.query, *(turn["content"] for turn in found.history)]
    if sum(map(len, texts)) > LONGEST_CONVERSATION:
        return Unreadable(f"of over {LONGEST_CONVERSATION:,} characters")
    # As a case, it would send one of the repository's files.
    if any(text.startswith("file://") or re.search("[\0\ud800-\udfff]", text) for text in texts):
        return Unreadable("with a file's address or broken text for a message")
    return found._replace(answer=found.answer[: 2 * LONGEST_ANSWER].encode(errors="replace").decode())


def _draft(conversation: Conversation, redactor: Redactor) -> Draft:
    query, history, answer = redactor.value(conversation)
    answer = clip(answer, LONGEST_ANSWER)
    case = {
        "id": f"log-{digest([query, history])[:8]}",
        "category": "from_logs",
        "history": history,
        "query": query,
    }
    return {key: value for key, value in {**case, "logged_answer": answer, "draft": True}.items() if value}


def _fitting(suite: Suite, variant: Variant, drafts: list[Draft]) -> tuple[list[Draft], list[Phrase]]:
    """Leave out the drafts that would stop every check, and say why. Those that do not run yet are kept."""
    runs_at_once, reasons = bool(suite.settings.no_worse or suite.settings.checks), []
    for key in ("history", "turns", None):
        own = [each for each in drafts if next((k for k in ("history", "turns") if k in each), None) == key]
        if own and (problem := _problem_with(suite, variant, own[0])):
            template = "Left out {}: {}" if runs_at_once else "{} cannot run as written: {}"
            reasons.append(Phrase(template, count(len(own), "draft"), problem))
            drafts = [each for each in drafts if not (runs_at_once and each in own)]
    return drafts, reasons


def _problem_with(suite: Suite, variant: Variant, draft: Draft) -> str | None:
    if "history" in draft and not variant.subject.takes_a_history():
        return "the application's function takes no `history`. If it keeps a session, use --turns."
    try:
        comparison_on(suite, variant, [draft | {"checks": [{"length": {"min": 1}}]}]).close()
    except UserError as error:
        return f"{error.problem}. {error.remedy}"
    return None


def _as_conversations(drafts: list[Draft]) -> list[Draft]:
    """Keep the user's messages as `turns`. A log has a record for each turn, so only the longest is kept."""

    def said(draft: Draft) -> tuple[str, ...]:
        return (
            *(each["content"] for each in draft.get("history", ()) if each["role"] == "user"),
            draft["query"],
        )

    beginnings = {said(draft)[:length] for draft in drafts for length in range(1, len(said(draft)))}
    return [
        {key: value for key, value in draft.items() if key not in ("history", "query")}
        | {"turns": [{"query": text} for text in said(draft)[-MOST_TURNS:]]}
        if len(said(draft)) > 1
        else draft
        for draft in drafts
        if said(draft) not in beginnings
    ]


def _redactor(work: Workspace, variant: Variant | None, config: str) -> Redactor:
    environments = (os.environ, *dotenv_files(work.repo, posixpath.dirname(config)))
    keys = [key for each in environments for key in keys_in(each)]
    if variant is None:
        return Redactor(keys)
    return Redactor(
        [*keys, *variant.answerer.secrets()], variant.settings.redact.patterns, variant.settings.redact.fields
    )


def _warnings(drafts: list[Draft]) -> Iterator[Phrase]:
    texts = {each["id"]: json.dumps({**each, "id": ""}, ensure_ascii=False) for each in drafts}
    for kind, pattern in _PERSONAL_DATA.items():
        if names := [name for name, text in texts.items() if re.search(pattern, text)]:
            yield Phrase(f"Personal data: what looks like {kind} is in {{}}.", listed(names))
    yield Phrase(
        "Secrets were redacted, but not personal data such as names. Read the drafts before you commit them."
    )
