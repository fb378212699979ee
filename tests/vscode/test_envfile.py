import pytest

from haltpoint.core.errors import OverLimit
from haltpoint.vscode import envfile


def read(tmp_path, text, encoding="utf-8", known={"HOME": "/h"}):  # noqa: B006
    notes = []
    (tmp_path / ".env").write_bytes(text.encode(encoding))
    return envfile.read(tmp_path / ".env", known, notes.append), notes


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("export A = two words  # comment", "two words"),
        ("A=#fff", "#fff"),
        ("A= # comment", ""),
        ("A=http://h/?a=b#c", "http://h/?a=b#c"),
        ("A: yaml", "yaml"),
        ('A="a # b\\nc \\"d\\"" # comment', 'a # b\nc "d"'),
        ('A="one\nB=two"', "one\nB=two"),
        ("A='${HOME}\\n'", "${HOME}\\n"),
        ("A=${HOME}/${NONE:-x}/${NONE}/pa$word", "/h/x//pa$word"),
        ('A="C:\\tools\\new\\"', "C:\\tools\\new\\"),
        ('A="{"k": 1}"', '{"k": 1}'),
        ("A=1\nA=${A}2", "12"),
    ],
)
def test_values_are_read_as_people_type_them(tmp_path, line, value):
    assert read(tmp_path, f'# A=0\n{line}\nZ="end"') == ({"A": value, "Z": "end"}, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_are_read_as_windows_saves_them(tmp_path, encoding):
    assert read(tmp_path, "A=é\r\nB=2\r\n", encoding) == ({"A": "é", "B": "2"}, [])


def test_lines_that_are_not_understood_are_reported(tmp_path):
    values, notes = read(tmp_path, 'A="open\nnonsense\nB=2')

    assert values == {"A": '"open', "B": "2"}
    assert ".env:1: the quote is never closed" in notes[0]
    assert "skipped line 2" in notes[1]


def test_references_that_keep_doubling_are_refused(tmp_path):
    with pytest.raises(OverLimit):
        read(tmp_path, "A=x\n" + "A=${A}${A}\n" * 60)
