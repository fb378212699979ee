"""Expected against actual, from a failure's message, where the message says which is which."""

import re

_LABELLED = (
    r"(?im)^\s*expected(?: value)?: (?P<expected>.+)\n\s*(?:actual|received|got): (?P<actual>.+)",
    r"(?i)\bexpected: (?P<expected>.+?),? +(?:actual|received|got) ?: (?P<actual>.+)",
    r"(?im)^\s*actual: (?P<actual>.+)\n\s*expected: (?P<expected>.+)",
    r"expected (?P<actual>.+?) to (?:deeply |strictly )?(?:be|equal) (?P<expected>.+?)(?: //.*)?(?:\n|$)",
    r"strictly equal:\s+(?P<actual>.+) !== (?P<expected>.+)",
)
_WANTED = (
    r"(?:\bgot:?| =) (?P<actual>.+?)[,;]? +(?:want|wanted|expected):? (?P<expected>.+)",
    r"(?i)\b(?:want|expected):? (?P<expected>.+?)[,;]? +(?:but )?got:? (?P<actual>.+)",
)
_CLAUSE = re.compile(r"""(?:"(?:\\.|[^"\\])*"|\[[^\[\]]*\]|\{[^{}]*\}|(?!; ).)+""", re.DOTALL)
_COMPARED = (
    r"^AssertionError: assert (?P<actual>.+?) (?:==|is(?! not)) (?P<expected>.+)",
    r"^AssertionError: (?:\w+ differ: )?(?P<actual>.+?) != (?P<expected>.+)",
    r"left: (?P<actual>.+?) right: (?P<expected>.+)",
)
_LITERAL = r"""(?:[-\d\[{]|[bfr]?["']|None\b|True\b|False\b)"""


def expected_and_actual(message: str, source: str) -> tuple[str | None, str | None]:
    """Of two sides that are only compared, the right is the expected one, unless a literal is on the left."""
    for pattern in (*_LABELLED, _WANTED, *_COMPARED):
        if (
            found := re.search(pattern, message[:5000])
            if isinstance(pattern, str)
            else _wanted(message[:5000])
        ):
            expected, actual = found["expected"].strip(), found["actual"].strip()
            if pattern in _COMPARED and not (_is_balanced(expected) and _is_balanced(actual)):
                break
            is_reversed = pattern in _COMPARED and _has_literal_first(source)
            return (actual, expected) if is_reversed else (expected, actual)
    return None, None


def _wanted(message: str) -> re.Match[str] | None:
    """The first "got, want" of several messages that are joined by "; ", which may also part the two."""
    clauses = [each.strip() for each in _CLAUSE.findall(message)]
    for clause, following in zip(clauses, [*clauses[1:], ""], strict=False):
        other = "(but )?got" if re.search(r"(?i)\b(want|expected)", clause) else "want|expected"
        is_half = re.match(other, following, re.IGNORECASE)
        for text in (clause, f"{clause}; {following}") if is_half else (clause,):
            if found := next(filter(None, (re.search(each, text) for each in _WANTED)), None):
                return found
    return None


def _is_balanced(text: str) -> bool:
    return "..." in text or all(text.count(mark) % 2 == 0 for mark in "'\"")


def _has_literal_first(source: str) -> bool:
    """Whether an assertion's left side is a literal, and its right side is not."""
    found = re.match(rf"\s*(?:assert |(?:self\.)?assert\w+!?\()({_LITERAL}.*)", source)
    sides = re.sub(r"\(.*?\)|\[.*?\]", "[]", found[1]) if found else ""
    return bool(found) and not re.search(rf"(==|,) {_LITERAL}", sides)
