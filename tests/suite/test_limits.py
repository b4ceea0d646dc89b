"""Input past a stated limit, and paths that leave the repository."""

import io
import zipfile

import openpyxl
import pytest

from promptreg_action.suite.limits import MOST_FILE_BYTES, MOST_NESTING

pytestmark = pytest.mark.slow

DEEP = "[" * 100_000 + "]" * 100_000
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
LOOP = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
MACRO = "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(18) }}"
DOUBLING = "{% set s = namespace(v='x') %}{% for _ in range(99) %}{% set s.v = s.v ~ s.v %}{% endfor %}"
PARTIALS = {f"_p{n}.prompt": f"{{{{>p{n + 1}}}}}" * 2 for n in range(18)} | {"_p18.prompt": ""}


def refusal(project, server, files, **settings):
    for path, content in files.items():
        project.write(path, content() if callable(content) else content)
    project.configure(**settings)
    result = project.check()
    assert (result.code, server.calls) == (2, []), result.text[:500]
    return result.text


def padded_workbook():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(MOST_FILE_BYTES + 1))
    return content.getvalue()


def sparse_workbook():
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in range(1, 130):
        book.active.cell(row, 16384, "x")
    book.save(content)
    return content.getvalue()


TOO_MUCH = {
    "size": ("golden", {"g.csv": lambda: bytes(MOST_FILE_BYTES + 1)}, "limit of 50 MB"),
    "unpacked size": ("golden", {"g.xlsx": padded_workbook}, "limit of 50 MB"),
    "cells": ("golden", {"g.xlsx": sparse_workbook}, "more than 2,000,000 cells"),
    **{f"deep {kind}": ("golden", {f"g.{kind}": DEEP}, "64 deep") for kind in ("json", "jsonl", "yaml")},
    "deep toml": ("prompt", {"p.toml": f"a = {DEEP}"}, "64 deep"),
    "deep cell": ("golden", {"g.csv": f"query,checks\na,{DEEP}"}, "64 deep"),
    "deep jinja": ("prompt", {"p.md": f"{{{{ {DEEP} }}}}"}, "nested too deeply"),
    "deep python": ("prompt", {"p.py:P": "P = " + "'a' + " * 2000 + "'a'"}, "p.py"),
    "aliases": ("golden", {"g.yaml": ALIASES}, "aliases expand"),
    "aliases in front matter": ("prompt", {"p.md": f"---\n{ALIASES}---\n"}, "aliases expand"),
    "alias to itself": ("golden", {"g.yaml": "- {query: a, expected: &a [*a]}"}, "64 deep"),
    "loop": ("prompt", {"p.md": LOOP}, "100,000 steps"),
    "loop in prompty": ("prompt", {"p.prompty": f"---\nname: p\n---\n{LOOP}"}, "100,000 steps"),
    "macro": ("prompt", {"p.md": MACRO}, "100,000 steps"),
    "doubling": ("prompt", {"p.md": DOUBLING}, "10,000,000 characters"),
    "product": ("prompt", {"p.md": "{{ 'x' * 10**10 }}"}, "10,000,000 characters"),
    "power": ("prompt", {"p.md": "{{ 9 ** (9 ** 9) }}"}, "10,000,000 characters"),
    "width": ("prompt", {"p.md": "{{ query | center(10**11) }}"}, "10,000,000 characters"),
    "padding": ("prompt", {"p.md": "{{ query.ljust(10**11) }}"}, "10,000,000 characters"),
    "partial in itself": ("prompt", {"p.prompt": "{{>a}}", "_a.prompt": "{{>a}}"}, "the template fails"),
    "partials": ("prompt", {"p.prompt": "{{>p0}}", **PARTIALS}, "does not come to an end"),
    "constant": ("prompt", {"p.py:P": "P = 'x'\n" + "P = P + P\n" * 60}, "10,000,000 characters"),
    "constant's width": ("prompt", {"p.py:P": "P = f'{1:99999999999}'"}, "10,000,000 characters"),
}


@pytest.mark.parametrize(("key", "files", "message"), TOO_MUCH.values(), ids=TOO_MUCH)
def test_input_past_a_limit_is_refused(project, server, key, files, message):
    on_disk = {name.partition(":")[0]: content for name, content in files.items()}
    assert message in refusal(project, server, on_disk, **{key: next(iter(files))})


@pytest.mark.parametrize("suffix", ["json", "yaml"])
@pytest.mark.parametrize(("depth", "code"), [(MOST_NESTING, 0), (MOST_NESTING + 1, 2)])
def test_nesting_is_allowed_up_to_the_limit(project, suffix, depth, code):
    nested = "[" * (depth - 2) + "]" * (depth - 2)
    project.write(f"g.{suffix}", f'[{{"id": 1, "query": "a", "expected": "x", "notes": {nested}}}]')
    project.configure(golden=f"g.{suffix}")
    assert project.promptreg("render", 1).code == code


OUTSIDE = {
    "prompt": ({"prompt": "../out/p.md"}, {}),
    "keyed prompt": ({"prompt": ["prompt.md", {"user": "../out/s.json:a"}]}, {}),
    "golden glob": ({"golden": "../out/*.csv"}, {}),
    "golden through a link": ({"golden": "link/g.csv"}, {}),
    "constant through a link": ({"prompt": "link/c.py:A"}, {}),
    "function through a link": ({"prompt": "link/c.py:f"}, {}),
    "include": ({}, {"prompt.md": "{% include '../out/p.md' %}"}),
    "include through a link": ({}, {"prompt.md": "{% include 'link/p.md' %}"}),
    "partial": ({"prompt": "p.prompt"}, {"p.prompt": "{{>../out/p}}"}),
    "partial through a link": ({"prompt": "p.prompt"}, {"p.prompt": "{{>link/p}}"}),
    "sample": ({"prompt": "p.prompty"}, {"p.prompty": "---\nsample: ${file:../out/s.json}\n---\n{{a}}"}),
    "sample through a link": (
        {"prompt": "p.prompty"},
        {"p.prompty": "---\nsample: ${file:link/s.json}\n---\n{{a}}"},
    ),
    "import": ({"prompt": "p.py:A"}, {"p.py": "from ..out.c import A"}),
    "import through a link": ({"prompt": "p.py:A"}, {"p.py": "from link.c import A"}),
}


@pytest.mark.parametrize(("settings", "files"), OUTSIDE.values(), ids=OUTSIDE)
def test_path_that_leaves_the_repository_is_refused(project, server, settings, files):
    outside = {
        "p.md": "private",
        "_p.prompt": "private",
        "s.json": '{"a": "private"}',
        "g.csv": "query,expected\nprivate,x",
        "c.py": "A = 'private'\ndef f(): return A",
    }
    for name, content in outside.items():
        project.write(f"../out/{name}", content)
    (project.root / "link").symlink_to("../out")
    text = refusal(project, server, files, **settings)
    assert "outside the repository" in text or "leaves the repository" in text
    assert "private" not in text
