"""Delve's text for a value, less the types that it spells out before the contents."""

import re

_STRING = r'"(?:\\.|[^"\\])*"'
_NAME = r"[\w./-]+(?:\[[\w./,*\[\] -]*\])?"
_TYPE = rf"(?:\*|\[\d*\]|map\[[\w./*-]+\])*(?:{_NAME}|interface \{{\}})"
_POINTER = re.compile(r'\*?\(\*"[\w./-]+"\)\((0x\w+)\)|' + _STRING)
# An unnamed struct's type lists every field, with its package.
_FIELDS = re.compile(rf"{_STRING}|(struct \{{ (?:{_STRING}|interface \{{\}}|struct \{{\}}|[^{{}}\"])* \}})")
_MEMBER = re.compile(
    rf"{_STRING}|(?<=: )(?:{_TYPE} (?:len: \d+, cap: \d+, )?(?=[\[{{]|nil\b)"
    r"|(?:interface \{\}|any)\(\w+\) )()"
)
_SPARE = re.compile(rf"{_STRING}|(, (?=\]))")
# Delve names a number after any constant of its type that has that value.
_CONSTANT = re.compile(r"^internal/[\w/.]+ \((-?\d+)\)$")
_MAX_DEPTH = 4


def contents_first(text: str) -> str:
    """Only the outermost value keeps its type, if that has a name."""
    if text.startswith('"'):
        return text
    text = re.sub(r"^(\*testing\.[TBF]) \{.*", r"\1 {…}", text, flags=re.DOTALL)
    text = _POINTER.sub(lambda found: found[1] or found[0], text)
    for _ in range(_MAX_DEPTH):
        text = _FIELDS.sub(lambda found: "struct" if found[1] else found[0], text)
    for wordy in (_MEMBER, _SPARE):
        text = wordy.sub(lambda found: found[0] if found[1] is None else "", text)
    return _CONSTANT.sub(r"\1", re.sub(r"^\*?struct (?=\{\w+: )", "", text))
