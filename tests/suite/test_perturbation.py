"""Noisy twins."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rigs.fake_model import query_of
from rigs.results import expecting
from rigs.toy_model import HARMLESS, cases

from promptreg_action.suite.golden.perturbation import APOSTROPHES, KINDS, perturb

seeded = settings(derandomize=True, max_examples=600, deadline=None, database=None)


def perturbed(query, kind=None, expects=None, protect=(), **written):
    case = replace(expecting(**(expects or {})), query=query, written=written)
    made = perturb(case, [kind] if kind else list(KINDS), protect)
    return made and made.query


@pytest.mark.parametrize(
    ("query", "kind", "written", "expected"),
    [
        ("Isn’t it the players' turn?", "apostrophes", {}, "Isnt it the players turn?"),
        ("What's 'plan b' mean?", "apostrophes", {}, "Whats 'plan b' mean?"),
        ("Oʻzbekistonda tog‘ bormi, maʼlumot", "apostrophes", {}, "Ozbekistonda tog bormi, malumot"),
        ("İZMİR ILIK mı?", "lower", {}, "izmir ılık mı?"),
        ("Bilgi ver", "upper", {"language": "tr"}, "BİLGİ VER"),
        ("Ishchi kim?", "lower", {"language": "uz"}, "ishchi kim?"),
        ("Где Ёлка №5?", "upper", {}, "ГДЕ ЁЛКА №5?"),
        ("Счёт", "typo", {}, "Сёчт"),
        ("Order AB-12 for a@b.c", "spaces", {}, "Order  AB-12  for  a@b.c"),
        ("12 34", None, {}, None),
    ],
)
def test_kinds(query, kind, written, expected):
    assert perturbed(query, kind, **written) == expected


@pytest.mark.parametrize("apostrophe", APOSTROPHES)
def test_every_apostrophe_is_dropped(apostrophe):
    assert perturbed(f"don{apostrophe}t", "apostrophes") == "dont"


WORDS = st.text("abcdeIİıiğşчёЖяoʻ'’", min_size=1, max_size=8).filter(lambda word: word.strip(APOSTROPHES))
PLACES = [
    lambda value: {"protect": [value]},
    lambda value: {"expects": {"expected_patterns": value}},
    lambda value: {"expects": {"must_not_contain": value}},
    lambda value: {"expects": {"expected": {"key": [value]}}},
    lambda value: {"expects": {"expected_calls": [{"name": "f", "arguments": {"city": value}}]}},
    lambda value: {"expects": {"entries": [{"path": "$", "equals": value}]}},
]


@seeded
@given(
    st.lists(WORDS),
    st.lists(WORDS, min_size=1, max_size=2),
    st.lists(WORDS),
    st.sampled_from(PLACES),
    st.sampled_from(list(KINDS)),
)
def test_protected_words_and_numbers_survive(before, value, after, place, kind):
    value = " ".join(value)
    query = " ".join([*before, f"({value}),", *after, "X-17b"])
    noisy = perturbed(query, kind, **place(value)) or query
    assert f"({value})," in noisy
    assert noisy.endswith("X-17b")


@pytest.mark.parametrize(
    ("value", "inflected"),
    [("Ankara", "Ankara'da"), ("Москва", "Москве"), ("Toshkent", "Toshkentda"), ("izmir", "İzmir'de")],
)
def test_inflected_value_survives(value, inflected):
    for kind in KINDS:
        assert inflected in perturbed(f"Isn't there {inflected}", kind, protect=[value])


def test_perturbed_case_does_not_depend_on_the_other_cases_or_the_id(project):
    def perturbed_cases():
        return {row["query"] for row in map(json.loads, project.promptreg("noise").out.splitlines())}

    all_twins = perturbed_cases()
    project.write_cases([{**case, "id": n} for n, case in enumerate(cases()[::-3])])
    assert len(perturbed_cases()) == 5
    assert perturbed_cases() < all_twins


def break_twins(server):
    clean = {case["query"] for case in cases()}
    server.intercept = lambda call: (
        "x" if "please." in str(call.body) and query_of(call) not in clean else None
    )


@pytest.mark.parametrize("written_out", [False, True])
def test_perturbed_cases_are_their_own_slice_and_no_evidence_for_a_category(project, server, written_out):
    project.configure(
        noise={"kinds": "spaces"}, critical=["fraud", "source=noisy"], known_failures=["fraud-1"]
    )
    if written_out:
        project.write("twins.jsonl", project.promptreg("noise").out)
        project.configure(
            golden=["*.jsonl"], noise=True, critical=["source=noisy"], known_failures=["fraud-1"]
        )
    project.commit()
    project.write("prompt.md", HARMLESS)
    break_twins(server)
    result = project.check()
    assert (result.verdict, result.table["fraud"], result.suite["overall"]["total"]) == (
        "regression",
        (4, 4),
        14,
    )
    gap = {"pairs": 14, "baseline": {"clean": 8, "noisy": 8}, "candidate": {"clean": 8, "noisy": 0}}
    assert (result.suite["twins"], result.case("fraud-1~noisy")["known_failure"]) == (gap, True)
    assert 'name="fraud-2~noisy"' in project.promptreg("check", "--format", "junit", "--no-blame").out
    assert project.promptreg("accept", "--reason", "Typos matter less").code == 0
    assert project.check().verdict == "accepted"


def test_switching_noise_off_waits_for_the_next_change(project, server):
    project.configure(noise={"kinds": "spaces"}, critical=["source=noisy"])
    project.commit()
    project.configure()
    project.write("prompt.md", HARMLESS)
    break_twins(server)
    assert project.check().verdict == "regression"
