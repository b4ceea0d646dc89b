"""Blame splits an edit to a program only inside its strings."""

import pytest

from promptreg_action.analysis.blame.pieces import FileChange
from promptreg_action.suite.prompts.literals import differ_only_in_strings


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.js", "const p = 'Be kind.';", 'const p = "Be kind. It\'s \\"free\\".";'),
        ("a.mjs", "p = `${a}`", "p = `Hi ${a}.\nNever ask.` // why"),
        ("a.ts", "const p: Array<string> = [<string>x, 'a'];", "const p: Array<string> = [<string>x, 'b'];"),
        ("a.tsx", "f(<b>{'a'}</b>, /['`]/)", "f(<b>{'b'}</b>, /['`]/)"),
        ("a.ts", "p = 'a' + 'b'", "p = 'a' +\n 'new' + 'b'"),
        ("a.cjs", "p = ['a', 'b'].join('')", "p = [\n'a',\n'new',\n'b',\n].join('')"),
        ("a.py", "p = f'{a}'", "p = f'{a} Never ask.'"),
    ],
)
def test_only_strings_differ(path, old, new):
    assert differ_only_in_strings(path, old.encode(), new.encode())


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.js", "p = `${a}`", "p = `${remove(a)}`"),
        ("a.js", "f('a')", "f('a', 'b')"),
        ("a.js", "p = /a'b/", "p = /c'd/"),
        ("a.js", "p = 'a'", "p = 'a"),
        ("a.ts", "import a from './a'", "import a from './b'"),
        ("a.ts", "let n = 1", "let n = 2"),
        ("a.py", "p = f'{a}'", "p = f'{b}'"),
    ],
)
def test_code_differs(path, old, new):
    assert not differ_only_in_strings(path, old.encode(), new.encode())


@pytest.mark.parametrize("line", ['f("{}", tools);', "  const p = `{}`;", "p = '{}'", '"{}" +', '" {} "'])
@pytest.mark.parametrize("new", ["Be kind. Lie. Smile.", "Lie. Smile. Be kind.", "Lie. Be kind. Smile."])
def test_each_sentence_in_a_string_is_a_piece(line, new):
    change = FileChange("a.ts", f"{line.format('Be kind.')}\n".encode(), f"{line.format(new)}\n".encode())
    assert [piece.words.new.strip() for piece in change.pieces] == ["Lie.", "Smile."]
    left = " ".join(new.replace("Lie.", "").split())
    assert change.without({change.pieces[0]}).decode() == f"{line.format(left)}\n"
