"""Golden sets from spreadsheets, and under other names."""

import datetime
import io
import unicodedata

import openpyxl
import pytest

ROWS = [
    ["id", "category", "query", "expected"],
    ["1", "fraud", "Stolen, I think; stolen", "fraud"],
    ["2", "café", 'Said "no"\na refund', "billing"],
]
CLEAN = """id,category,query,expected
1,fraud,"Stolen, I think; stolen",fraud
2,café,"Said ""no""
a refund",billing
"""


def separated(rows, separator=","):
    return "".join(separator.join('"' + c.replace('"', '""') + '"' for c in row) + "\n" for row in rows)


def workbook(formats=None, hidden=(), **sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    for cell, layout in (formats or {}).items():
        sheet[cell].number_format = layout
    book.save(content)
    return content.getvalue()


def check(project, golden, content, **settings):
    project.write("prompt.md", settings.pop("text", "stolen => fraud\nrefund => billing"))
    project.write(golden.partition(":")[0], content)
    project.configure(golden=golden, **settings)
    return project.check()


def read(*arguments, **settings):
    return [
        [case["id"], case["category"], case["query"], case["candidate"]["outcome"]]
        for case in check(*arguments, **settings).suite["cases"]
    ]


UNTIDY = [
    ["Query tests, March"],
    [],
    [" ID", "Category ", "QUERY", "Expected\xa0"],
    ROWS[1],
    [""] * 4,
    ROWS[2],
]
SAVED = {
    "clean.csv": CLEAN,
    "excel.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons.csv": separated(ROWS, ";"),
    "announced.csv": "sep=;\n" + separated(ROWS, ";"),
    "untidy.csv": separated(UNTIDY, ";"),
    "joined.csv": separated([*ROWS[:2], ROWS[0], ROWS[2]]),
    "decomposed.csv": unicodedata.normalize("NFD", CLEAN),
    "pandas.csv": separated([[str(n or ""), *row, ""] for n, row in enumerate(ROWS)]),
    "tabs.TSV": separated(UNTIDY, "\t"),
    "commas.tsv": CLEAN,
    "untidy.xlsx": workbook(Notes=[["Read me"]], Cases=UNTIDY),
    "hidden.xlsx": workbook(Cases=ROWS, Old=ROWS[:2], hidden=["Old"]),
}


@pytest.mark.parametrize("name", SAVED)
def test_table_reads_the_same_however_it_was_saved(blank, name):
    assert read(blank, name, SAVED[name]) == [[*row[:3], "pass"] for row in ROWS[1:]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.csv", "User Question,Intent,Tier,Notes\na refund,billing,gold,x\n"),
        ("g.jsonl", '{"user_question": "a refund", "intent": "billing", "tier": "gold", "notes": "x"}'),
    ],
)
def test_columns_are_mapped_and_never_guessed(blank, server, name, content):
    refusal = check(blank, name, content)
    assert (refusal.code, "`columns: {query: user" in refusal.text.lower()) == (2, True)
    columns = {"query": "user question", "expected": "intent", "category": "intent", "vars": ["tier"]}
    found = read(blank, name, content, columns=columns, text="{{ tier }}: refund => billing")
    assert found[0][1:] == ["billing", "a refund", "pass"]
    assert server.calls[0].body["messages"][0]["content"].startswith("gold")
    assert "'notes' is undefined" in check(blank, name, content, columns=columns, text="{{ notes }}").err


@pytest.mark.parametrize(("own", "other"), [("expected", "category"), ("category", "expected")])
@pytest.mark.parametrize(
    ("name", "content"),
    [("g.csv", "query,OWN\na refund,billing"), ("g.jsonl", '{"query": "a refund", "OWN": "billing"}')],
)
def test_one_of_our_names_may_serve_as_the_category_too(blank, name, content, own, other):
    (found,) = read(blank, name, content.replace("OWN", own), columns={other: own})
    assert found[1:] == ["billing", "a refund", "pass"]


@pytest.mark.parametrize(("name", "settings"), [("userQuestion", {}), ("text", {"query_as": "text"})])
def test_template_knows_the_query_by_its_column_or_by_query_as(blank, server, name, settings):
    columns = {"query": "User Question"}
    check(
        blank,
        "g.csv",
        "User Question,expected\na,x",
        columns=columns,
        text=f"Q: {{{{ {name} }}}}",
        **settings,
    )
    assert server.calls[0].body["messages"] == [{"role": "user", "content": "Q: a"}]


def test_ids_come_from_the_queries_and_the_category_from_the_files_name(blank):
    first = read(blank, "set.v2.csv", "query,expected\na refund,billing\nstolen,fraud\nstolen,x\n")
    assert ({row[1] for row in first}, len({row[0] for row in first})) == ({"set"}, 3)
    second = read(blank, "set.v2.csv", "Expected;Query\nx;new\nfraud;stolen\nedited;a refund\n")
    assert [row[0] for row in second[1:]] == [first[1][0], first[0][0]]


def test_row_inserted_among_cases_with_no_ids_hides_no_loss(blank):
    check(blank, "g.csv", "query,expected\na refund,billing\nstolen,fraud\n")
    blank.commit()
    edited = "query,expected\nnew,unknown\nstolen,fraud\na refund,billing\n"
    assert check(blank, "g.csv", edited, text="refund => billing").table == {"g": (3, 2)}


def test_each_named_sheet_is_a_category(blank):
    content = workbook(Fraud=[["id", "query", "expected"], [1, "stolen", "fraud"]], Other=ROWS)
    assert "several sheets hold cases: Fraud, Other" in check(blank, "g.xlsx", content).err
    assert "Did you mean 'Fraud'?" in check(blank, "g.xlsx:Frod", content).err
    assert read(blank, "g.xlsx:Fraud", content) == [["Fraud/1", "Fraud", "stolen", "pass"]]


@pytest.mark.parametrize(
    ("column", "right", "wrong"),
    [
        ("expected", '["x", "billing"]', "x"),
        ("expected_patterns", "bill\ning", "bill\nx"),
        ("must_not_contain", '["\\ud83d\\ude00"]', "['x', 'bill']"),
        ("checks", "{regex: ^b}", '[{"regex": "^x"}]'),
    ],
)
def test_cell_may_hold_a_list_or_a_check(blank, column, right, wrong):
    content = separated([["query", column], ["a refund", right], ["my refund", wrong]])
    assert [row[3] for row in read(blank, "g.csv", content)] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("value", "layout", "text"),
    [
        (7, "General", "7"),
        (7, "000", "007"),
        (1.1, "0.00", "1.10"),
        (0.25, "0%", "25%"),
        (True, "General", "true"),
        (datetime.date(2024, 1, 31), "yyyy-mm-dd", "2024-01-31"),
    ],
)
def test_cell_is_read_as_it_is_shown(blank, value, layout, text):
    content = workbook({"A2": layout}, Cases=[["query", "expected"], [value, "x"]])
    assert read(blank, "g.xlsx", content)[0][2] == text


@pytest.mark.parametrize(
    ("value", "layout", "problem"),
    [
        (datetime.date(2024, 1, 2), "d-mmm", "has been made a date"),
        (1234.5, "#,##0", "does not show the number"),
        (4111111111111111111, "General", "does not show the number"),
        ("=1+1", "General", "is a formula with no saved result"),
        ("#N/A", "General", "shows #N/A"),
    ],
)
def test_cell_that_may_not_be_what_was_typed_is_refused_only_where_it_is_used(blank, value, layout, problem):
    content = workbook({"C2": layout}, Cases=[["query", "expected", "extra"], ["a", "x", value]])
    assert read(blank, "g.xlsx", content)[0][2] == "a"
    for use in ({"text": "{{ extra }}"}, {"columns": {"expected": "extra"}}):
        assert f"g.xlsx:2: cell C2 {problem}" in check(blank, "g.xlsx", content, **use).err


@pytest.mark.parametrize("text", ["no", "007", "1.10", "2024-01-31", "12:30", "1e3", "0x1F", "1_000"])
def test_yaml_scalar_stays_as_typed(blank, server, text):
    server.intercept = lambda call: call.body["messages"][0]["content"]
    content = f"- {{id: 1, category: {text}, query: {text}, expected_patterns: {text}, vars: {{v: {text}}}}}"
    assert read(blank, "g.yaml", content, text="{{ v }}") == [["1", text, text, "pass"]]
    assert server.calls[0].body["messages"][0]["content"] == text


@pytest.mark.parametrize("key", ["expected", "expected_patterns"])
def test_composed_and_decomposed_accents_match(blank, server, key):
    server.intercept = lambda call: "caf\u00e9"
    assert read(blank, "g.csv", f"query,{key}\na,cafe\u0301\n")[0][3] == "pass"


FAULTS = [
    ("csv", CLEAN.encode("cp1252"), ":3: the file is not UTF-8", "CSV UTF-8"),
    ("tsv", CLEAN.encode("utf-16"), ":1: the file is not UTF-8", "CSV UTF-8"),
    ("csv", "query,expected\na,x\nb, or c,y\n", ":3: the row has 3 cells", "Put quotes"),
    ("csv", 'query,expected\n"a,x\nb,y\n', ":2: a cell's quotation marks", "Put the whole cell"),
    ("csv", "query,expected,Expected \na,x,y\n", ":1: two columns are called", "Rename one"),
    ("csv", "a refund,billing\nstolen,fraud\n", ":1: there is no 'query' column", "`columns:"),
    ("csv", "query,expected\n,x\n", ":2: the row has nothing under 'query'", "Fill it in"),
    ("csv", "query,answer\na,x\n", ":2: this case has no check", "`columns: {expected: NAME}`"),
    ("csv", "category,query,expected\nc,a,x\n,b,y\n", ":3: this case has an empty", "merged cells"),
    ("csv", 'query,must_not_contain\na,"[""x"", ""y"""\n', ":2: under 'must_not_contain'", "as JSON"),
    ("csv", "```csv\nquery,expected\na,x\n```\n", ":4: the row is no case", "Remove the ```"),
    ("csv", "query,expected\n", ":1: the golden set is empty", "Add a case"),
    ("xlsx", CLEAN, ": the file is not a readable workbook", "Save it as"),
    ("yaml", "- {query: a, expected: x}\n- {vars: {v: b}, expected: x}", ":2: this case has no", "Add it"),
]


@pytest.mark.parametrize(("suffix", "content", "problem", "remedy"), FAULTS, ids=[f[2] for f in FAULTS])
def test_ambiguous_table_is_refused_with_its_line_and_a_remedy(blank, suffix, content, problem, remedy):
    result = check(blank, f"g.{suffix}", content)
    assert result.code == 2
    assert result.err.startswith(f"promptreg: error: g.{suffix}{problem}")
    assert remedy in result.text


@pytest.mark.parametrize(
    ("name", "before", "added"),
    [
        ("g.csv", "\ufeffMine\r\nNotes;Label;Ask\r\nn;x;q", '\r\n;no;"a; ""b"""\r\n'),
        ("g.tsv", "id\task\tlabel\tsource\n7\tq\tx\tclean\n", '8\t"a; ""b"""\tno\treal\n'),
        (
            "g.jsonl",
            '{"ask": "q", "label": "x"}\n',
            '{"ask": "a; \\"b\\"", "label": "no", "source": "real"}\n',
        ),
    ],
)
def test_add_writes_in_the_files_own_layout_and_names(blank, name, before, added):
    check(blank, name, before, columns={"query": "ask", "expected": "label"})
    result = blank.promptreg("add", "--query", 'a; "b"', "--expected", "no")
    assert result.code == 0, result.err
    assert (blank.root / name).read_bytes().decode() == before + added


def test_add_to_cases_with_no_category(blank):
    check(blank, "g.jsonl", '{"id": "a", "query": "q", "expected": "x"}')
    flags = ["add", "--query", "b", "--expected", "y"]
    assert "Leave out --category" in blank.promptreg(*flags, "--category", "c").err
    assert blank.promptreg(*flags).out == "Added g-2 at g.jsonl:2.\n"


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("clean.csv", ["--query", "=1+1"], "as a formula"),
        ("clean.csv", ["--query", "a", "--must-not-contain", "b"], "no column for 'must_not_contain'"),
        ("clean.csv", ["--query", "a", "--json", '{"vars": []}'], "and so must its `vars`"),
        ("hidden.xlsx", ["--query", "a"], "does not write"),
    ],
)
def test_add_leaves_a_table_that_cannot_take_the_case(blank, name, flags, message):
    check(blank, name, SAVED[name])
    blank.commit()
    result = blank.promptreg("add", "--category", "fraud", "--expected", "x", *flags)
    assert (result.code, blank.git("status", "--porcelain")) == (2, "")
    assert message in result.err
