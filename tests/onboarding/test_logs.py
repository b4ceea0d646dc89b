"""`import logs`. The records are model-written, in the shapes that each tool documents."""

import csv
import gzip
import io
import json
import tracemalloc

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from promptreg_action.onboarding.logs import sampling
from promptreg_action.onboarding.logs.conversations import conversation_in

TURNS = [("system", "Be kind."), ("user", "Hi"), ("assistant", "Hello"), ("user", "Où est ma carte?")]
CHAT = [{"role": role, "content": text} for role, text in TURNS]
PARTS = [{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in TURNS]
CLASSES = {"system": "SystemMessage", "user": "HumanMessage", "assistant": "AIMessage"}
REPLY = {"role": "assistant", "content": "Ici."}


def numbered(prefix, middle, turns):
    return {f"{prefix}.{n}.{middle}{key}": turn[key] for n, turn in enumerate(turns) for key in turn}


def otlp(attributes):
    span = {"attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()]}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


def langchain(role, text):
    return {"lc": 1, "type": "constructor", "id": ["langchain", CLASSES[role]], "kwargs": {"content": text}}


TAGS = {"gen_ai.input.messages": json.dumps(CHAT), "gen_ai.output.messages": json.dumps([REPLY])}
RECORDS = {
    "request": {
        "model": "m",
        "messages": [*CHAT, {"role": "tool", "content": "1"}],
        "response": {"choices": [{"message": REPLY}]},
    },
    "batch": {"custom_id": "1", "body": {"input": CHAT}, "response": {"body": {"output": [REPLY]}}},
    "otel": otlp({"gen_ai.input.messages": json.dumps(PARTS), "gen_ai.output.messages": json.dumps([REPLY])}),
    "older otel": {
        "attributes": numbered("gen_ai.prompt", "", CHAT) | numbered("gen_ai.completion", "", [REPLY])
    },
    "openinference": otlp(
        numbered("llm.input_messages", "message.", CHAT)
        | numbered("llm.output_messages", "message.", [REPLY])
    ),
    "phoenix": {
        "attributes": {
            "llm": {"input_messages": [{"message": m} for m in CHAT], "output_messages": [{"message": REPLY}]}
        }
    },
    "langfuse": {"data": [{"type": "GENERATION", "input": json.dumps(CHAT), "output": "Ici."}]},
    "langfuse trace": {
        "trace": {"id": "t", "input": json.dumps(json.dumps(TURNS[-1][1])), "output": "Ici."},
        "observations": [
            {
                "traceId": "t",
                "parentObservationId": "a",
                "startTime": "2",
                "input": [{"role": "user", "content": "Score it"}],
            },
            {"traceId": "t", "parentObservationId": "a", "startTime": "0", "input": "{'city': 'Nice'}"},
            {"traceId": "t", "parentObservationId": "a", "startTime": "1", "input": CHAT},
        ],
    },
    "otlp in an array": [
        otlp(numbered("gen_ai.prompt", "", CHAT) | numbered("gen_ai.completion", "", [REPLY]))
    ],
    "tempo": {"batches": [{"instrumentationLibrarySpans": [{"spans": [{"attributes": TAGS}]}]}]},
    "jaeger": {
        "data": [
            {"spans": [{"operationName": "chat", "tags": [{"key": k, "value": v} for k, v in TAGS.items()]}]}
        ]
    },
    "long ids": {
        "spans": [{"context": {"trace_id": 2**127}, "parent": {"span_id": 2**64}, "attributes": TAGS}]
    },
    "gemini": {
        "input": {
            "contents": [{"role": r.replace("assistant", "model"), "parts": [{"text": t}]} for r, t in TURNS]
        },
        "output": "Ici.",
    },
    "langsmith": {
        "run_type": "llm",
        "inputs": {"messages": [[langchain(*turn) for turn in TURNS]]},
        "outputs": {"generations": [[{"message": langchain("assistant", "Ici.")}]]},
    },
}


def imported(project, content, name="logs.jsonl", *flags):
    project.write(f"../{name}", content)
    result = project.promptreg("import", "logs", project.root.parent / name, *flags)
    file = project.root / "golden/from-logs.yaml"
    return result, yaml.safe_load(file.read_bytes()) if file.exists() else None


def lines(queries):
    return "".join(json.dumps({"messages": [{"role": "user", "content": query}]}) + "\n" for query in queries)


def as_csv(record):
    csv.writer(text := io.StringIO()).writerows([["id", "input", "output"], [1, json.dumps(CHAT), "Ici."]])
    return text.getvalue()


@pytest.mark.parametrize(
    ("kind", "name", "write"),
    [
        *((kind, "a.jsonl", lambda record: f"{json.dumps(record)}\n" * 2) for kind in RECORDS),
        *((kind, "a.json", lambda record: json.dumps(record, indent=1)) for kind in RECORDS),
        ("request", "a.json", lambda record: "\ufeff" + json.dumps([record, record], ensure_ascii=False)),
        ("request", "a.log", lambda record: f"{json.dumps(record)}\r\n\r\n" * 2),
        ("otel", "a.jsonl.gz", lambda record: gzip.compress(json.dumps(record).encode())),
        ("langfuse", "a.csv", as_csv),
    ],
)
def test_each_format_gives_the_same_case(blank, kind, name, write):
    _, (case,) = imported(blank, write(RECORDS[kind]), name)
    assert (case["query"], case["history"], case["logged_answer"]) == (TURNS[-1][1], CHAT[1:3], "Ici.")


def test_records_that_cannot_be_read_are_counted(blank):
    content = lines(["a", "b" * 20_000, "file://secret.png"]) + '{"messages": [\n{"level": "info"}\n'
    result, cases = imported(blank, content)
    assert (len(cases), "Skipped 4 records" in result.text, "1 not valid JSON" in result.text) == (
        1,
        True,
        True,
    )


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("", "no conversation"),
        (lines("a").encode("utf-16"), "not UTF-8"),
        ('{"events": [{"said": "Hi"}]}', "layout that is not known"),
        ("[" * 200_000 + "]" * 200_000, "over 64 levels"),
        ('[{"input": ' + "9" * 5000 + "}]", "no message from a user"),
    ],
    ids=["empty", "utf-16", "unknown", "nested", "long number"],
)
def test_file_with_no_conversation_is_an_error(blank, content, problem):
    result, cases = imported(blank, content, "logs.json")
    assert (result.code, problem in result.err, cases) == (2, True, None)


def test_sample_is_varied_and_a_rare_query_is_not_crowded_out(blank, monkeypatch):
    monkeypatch.setattr(sampling, "POOL", 20)
    usual = [
        f"Could you please tell me where the parcel that I ordered is, {a}{b}?"
        for a in "abcdefghij"
        for b in "klmnopqrst"
    ]
    queries = ["Order 12 is late", "Order 345 is late!", *usual, "Mein Passwort", *usual]
    _, cases = imported(blank, lines(queries), "a.jsonl", "--size", 10)
    assert sorted(case["query"][:8] for case in cases) == ["Could yo", "Mein Pas", "Order 12"]


def test_secrets_are_redacted_and_personal_data_is_pointed_out(blank):
    result, (case,) = imported(blank, lines(["I am ann@example.invalid, key sk-" + "a1" * 15]))
    assert (case["query"].endswith("key [redacted]"), f"email address is in {case['id']}" in result.text) == (
        True,
        True,
    )


def test_drafts_join_the_golden_set_once_and_run_under_its_checks(project):
    project.configure(checks=[{"length": {"min": 1}}])
    for said in ("Wrote 1 draft to golden.jsonl", "nothing was written"):
        assert said in imported(project, lines(["a new card (1)", "{{ 1 }} loan"]))[0].text
    assert project.check().table["from_logs"] == (1, 1)


def test_drafts_with_no_check_are_not_added_twice(project):
    for said in ("Wrote 1 draft", "nothing was written"):
        assert said in imported(project, lines(["a loan"]))[0].text
    assert "Not run, because they have no check: 1 case" in project.promptreg("check").text


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_memory_does_not_grow_with_the_file(blank, name):
    record = json.dumps({"messages": [{"role": "system", "content": "x" * 100_000}, CHAT[1]]})
    blank.write(name, "\n".join([record] * 300) if name == "a.jsonl" else f"[{','.join([record] * 300)}]")
    blank.promptreg("import", "logs", "absent")  # loads the modules
    tracemalloc.start()
    assert "Read 300 records" in blank.promptreg("import", "logs", name).text
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * 10**6


WORDS = st.sampled_from(
    [
        "messages",
        "role",
        "user",
        "content",
        "attributes",
        "events",
        "key",
        "value",
        "lc",
        "id",
        "kwargs",
        "type",
        "data",
        "input",
        "parts",
    ]
)
VALUES = st.recursive(
    WORDS | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.dictionaries(WORDS, VALUES, max_size=4))
def test_any_record_gives_text_or_nothing(record):
    found = conversation_in(record)
    assert found is None or (found.query.strip() and isinstance(found.answer, str))


def test_logged_conversation_is_kept_once_as_turns(blank):
    records = [{"messages": CHAT[:2]}, {"messages": CHAT}]
    result, drafts = imported(blank, "\n".join(map(json.dumps, records)), "logs.jsonl", "--turns")
    assert [each["turns"] for each in drafts] == [[{"query": "Hi"}, {"query": "Où est ma carte?"}]], (
        result.text
    )


def test_damaged_gzip_file_is_an_error(blank):
    packed = gzip.compress(lines(str(n * n) for n in range(5000)).encode())
    result, _ = imported(blank, packed[:12] + b"\xff" * 28 + packed[40:], "a.jsonl.gz")
    assert (result.code, "cannot read it" in result.err) == (2, True)


def test_drafts_that_would_stop_every_check_are_left_out(project):
    project.write("prompt.md", project.read("prompt.md") + "{{ passage }}")
    project.configure(checks=[{"length": {"min": 1}}])
    before = project.read("golden.jsonl")
    result, _ = imported(project, lines(["a loan"]))
    assert (result.code, "passage" in result.text, project.read("golden.jsonl")) == (2, True, before)
