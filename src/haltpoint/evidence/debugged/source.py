"""The language and the outline of a source file."""

import functools

from haltpoint.core.sources import source_lines
from haltpoint.languages.c import syntax as c
from haltpoint.languages.dotnet import syntax as dotnet
from haltpoint.languages.go import syntax as go
from haltpoint.languages.javascript import syntax as js
from haltpoint.languages.ruby import syntax as ruby
from haltpoint.languages.rust import syntax as rust
from haltpoint.languages.syntax.grammar import Grammar
from haltpoint.languages.syntax.outline import Outline

_SYNTAXES = {"c": c, "dotnet": dotnet, "go": go, "js": js, "ruby": ruby, "rust": rust}
_BY_SUFFIX: dict[str, tuple[str, Grammar]] = {
    suffix: (language, grammar)
    for language, syntax in _SYNTAXES.items()
    for grammar in syntax.GRAMMARS
    for suffix in grammar.suffixes
}
_outline = functools.lru_cache(maxsize=16)(Outline)


def _lookup(path: str) -> tuple[str, Grammar]:
    # C++'s own headers have no suffix, and its grammar finds the names in most other languages.
    return _BY_SUFFIX.get(path.rpartition(".")[2].lower(), ("other", c.CPP))


def language_of(path: str) -> str:
    return _lookup(path)[0]


def outline(path: str | None) -> Outline:
    return _outline(_lookup(path or "")[1], tuple(source_lines(path or "")))
