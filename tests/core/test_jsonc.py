import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from haltpoint.core import jsonc
from haltpoint.core.errors import BadRequest, HaltpointError, OverLimit

QUICK = settings(max_examples=150, derandomize=True, database=None, deadline=None)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


def value(text):
    return jsonc.parse(text, "f").value


@QUICK
@given(ANY_JSON, st.booleans())
def test_json_is_read_as_json_and_each_span_holds_its_value(data, ascii_only):
    text = f"// head\n{json.dumps(data, indent=1, ensure_ascii=ascii_only)} /* tail */"
    nodes = [jsonc.parse(text, "f")]

    assert nodes[0].value == data
    for node in nodes:
        assert json.loads(text[node.start : node.end]) == node.value
        nodes += [*node.children, *filter(None, [node.key])]
        assert all(text[each.comma] == "," for each in node.children[:-1])


@QUICK
@given(st.text(alphabet='{}[]:,"\\/*\n 1e.-tu', max_size=20))
def test_any_text_is_read_or_refused_with_its_place(text):
    try:
        jsonc.parse(text, "f")
    except HaltpointError as error:
        assert str(error).startswith("f:")


def test_comments_trailing_commas_and_odd_spaces_are_skipped():
    text = '\ufeff{\u00a0"url": "http://a/*b*/", // c\r\n "list": [1, /* 2, */],\n "url": "//", }'

    assert value(text) == {"url": "//", "list": [1]}
    assert jsonc.parse(text, "f").member("url").value == "//"
    assert jsonc.parse("// nothing\n", "f") is None


@pytest.mark.parametrize("path", [r"C:\Users\new\table", r"\\server\share\bin", r"..\users\bob"])
def test_a_windows_path_keeps_its_backslashes(path):
    assert value(f'"{path}"') == path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"a": 1\n"b": 2}', "f:3:1: expected a comma or '}' after the value on line 2"),
        ('{\n"a": [1,\n', "f:2:6: this '[' is never closed"),
        ('{"a": "C:\\dir\\"}', "f:1:7: this string is not closed"),
        ("{\n'a': 1}", "f:2:1: strings take straight double quotes"),
        ('{"a": True}', "'True' is no JSON value"),
        ("{} /* x", "comment is never closed"),
        ("{}}", "one closing bracket too many"),
        ("{\n<<<<<<< HEAD\n}", "f:2:1: a merge conflict"),
    ],
)
def test_an_error_names_file_line_and_cause(text, message):
    with pytest.raises(BadRequest) as refusal:
        value(text)
    assert message in str(refusal.value)


@pytest.mark.parametrize("text", ["[" * 100_000, " " * (jsonc.MAX_CHARS + 1)], ids=["deep", "long"])
def test_text_past_a_limit_is_refused(text):
    with pytest.raises(OverLimit):
        value(text)
