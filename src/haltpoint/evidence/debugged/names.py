"""The variables and members that a piece of code uses. None of them is a call."""

import re
from collections.abc import Iterator

_RESERVED = """
as async auto await begin bool break case catch char class const constexpr continue default defer delete do
double dyn else elsif ensure enum export extends false finally float fn for foreach func function go goto if
impl import in instanceof int let long loop match move mut new nil null nullptr of private protected pub
public raise range ref rescue return select short signed sizeof static struct super switch then throw true
try typeof undefined unless unsafe unsigned until var void volatile when while yield byte chan error float32
float64 int32 int64 interface rune uint uint32 uint64 size_t f32 f64 i32 i64 u8 u32 u64 usize console
process Math JSON Object Promise NULL None NaN Infinity stdin stdout stderr _
"""
_KEYWORDS = frozenset(_RESERVED.split())
_WORD = r"[^\W\d][\w$]*"
_MEMBER = rf"(?:(?:\??\.|->)(?:#?{_WORD}|\d+\b))"
_PLAIN = rf"[@$]{{0,2}}{_WORD}{_MEMBER}*"
_INDEX = rf"\[\s*(?:{_PLAIN}|\d+)(?:\s*[-+]\s*(?:{_PLAIN}|\d+))?\s*\]"
_PATH = re.compile(rf"(?<![\w$@#'])(?<!(?<!\.)\.)(?<!->)(?<!::)([@$]{{0,2}}{_WORD})((?:{_MEMBER}|{_INDEX})*)")
_PART = re.compile(f"{_MEMBER}|{_INDEX}")
_CALLED = re.compile(r"\s*\(|!\s*[(\[{]|::|<[\w:<>, *]*>\s*[({]")
_IS_TYPE = re.compile(r"\s+(?!(?:as|in|of|instanceof|if)\b)[^\W\d]|\s*\*+\s*[)>]")
_ASSIGNS = re.compile(r"\s*(?:(?:[-+*/%|&^:]|<<|>>|\|\||&&|\?\?)?=(?![=>~])|\+\+|--)")
_DECLARES = re.compile(
    r"^\s*(?:(?:let|const|var)\s+(?:mut\s+)?([^=:;]+)|([\w, ]+):="
    r"|(?!(?:return|else|do|delete|throw|await|case)\b)(?:[\w:]+(?:<.*>)?[\s*&]+)+(\w+)(?:\[\w*\])?\s*[=;])"
)
_LONGEST = 4000

Path = tuple[str, ...]
"""A name, then members and indexes as they are written: `("p", "->items", "[i]")`."""


def words(code: str) -> set[str]:
    return set(re.findall(rf"[@$]*{_WORD}", code))


def _found(code: str, language: str) -> Iterator[tuple[Path, re.Match[str]]]:
    for found in _PATH.finditer(code[:_LONGEST]):
        path = (found[1], *_PART.findall(found[2]))
        if language == "ruby":  # Every member is a method.
            path = path[:1]
        elif _CALLED.match(code, found.end()):
            path = path[:-1]
        elif language in ("c", "dotnet") and _IS_TYPE.match(code, found.end()):
            continue
        if path and path[0] not in _KEYWORDS:
            yield path, found
        for part in _PART.findall(found[2]):
            if part[0] == "[":
                yield from _found(part, language)


def used(code: str, language: str) -> list[Path]:
    """In order of appearance, less the variables that the code declares."""
    declared = None if language == "ruby" else _DECLARES.match(code[:300])
    end = declared.end() if declared else 0
    found = _found(code, language)
    return list(dict.fromkeys(path for path, at in found if at.start() >= end or at.string is not code))


def assigned(code: str, language: str) -> list[Path]:
    found = _found(code, language)
    return [path for path, at in found if _ASSIGNS.match(at.string, at.end()) and "".join(path) == at[0]]


def has_call(code: str, language: str) -> bool:
    if language == "ruby":
        return True
    return any(name not in _KEYWORDS for name in re.findall(r"([\w$]+)(?:<[^()]*>)?\s*\(", code[:_LONGEST]))
