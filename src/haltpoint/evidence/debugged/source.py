"""The outline of a source file: its statements, loops and functions, going by brackets and indentation.

It must cope with any language that an adapter is declared for, so it is no parser. A wrong guess costs
a value or a fold, and never changes what the program does.
"""

import bisect
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from haltpoint.core.sources import source_lines

_COMMENTS = r"//[^\n]*|/\*.*?\*/"
_STRING = r'"(?:\\.|[^"\\\n])*"'
_SINGLE = r"'(?:\\.|[^'\\\n])*'"
_CHARACTER = r"'(?:\\[^'\n]*'?|[^'\\\n])'"
_PATTERN = r"(?:(?<=[(,=~:])|(?<=[(,=~:] ))/(?![ /*])(?:\\.|\[[^\]\n]*\]|[^/\\\n])+/"
_NOT_CODE = {
    "c": rf'{_COMMENTS}|R"(\w*)\(.*?\)\1"|{_STRING}|{_CHARACTER}|^[ \t]*#(?:\\\n|[^\n])*',
    "go": rf"{_COMMENTS}|`[^`]*`|{_STRING}|{_CHARACTER}",
    "rust": rf'{_COMMENTS}|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|{_CHARACTER}',
    "js": rf"{_COMMENTS}|`(?:\\.|[^`\\])*`|{_STRING}|{_SINGLE}|{_PATTERN}",
    "ruby": rf"#[^\n]*|^=begin.*?^=end|<<[~-](\w+).*?^\s*\1$|{_STRING}|{_SINGLE}|{_PATTERN}",
}
_INTERPOLATED = {"js": r"\$\{([^{}`'\"]*)\}", "ruby": r"#\{([^{}'\"]*)\}", "rust": r"\{([a-z_]\w*)[:}]"}
_SUFFIXES = {
    "go": "go",
    "rust": "rs",
    "js": "js mjs cjs jsx ts mts cts tsx",
    "ruby": "rb rake ru",
    "c": "c h cc cpp cxx c++ hh hpp hxx",
    "dotnet": "cs",
}
_LANGUAGES = {suffix: language for language, known in _SUFFIXES.items() for suffix in known.split()}
_CONTROL = r"(?:if|else|for|foreach|while|do|loop|switch|match|select|try|catch|finally|return|using|lock)\b"
_LOOP = re.compile(r"\s*(?:'?\w+:\s*|(?:let\s+)?\w+\s*=\s*)?(?:for|foreach|while|loop|do)\b(?!\s*[.=:])")
_RUBY_LOOP = re.compile(r"\s*(?:while|until|for)\b|.*(?:\bdo|\{(?=\s*\|))\s*(?:\|[^|]*\|)?\s*$")
_NAME = r"(?P<name>[#~]?[\w$]+)"
_HEADERS = {
    "go": [rf"\bfunc\s*(?:\((?:\w+\s+)?\*?(?P<owner>\w+)[^)]*\)\s*)?{_NAME}\s*[(\[]", r"\bfunc\s*\(.*\{"],
    "rust": [rf"\bfn\s+{_NAME}"],
    "ruby": [r"\bdef\s+(?:\w+\.)?(?P<name>\w+[?!=]?|[^\s(]+)"],
    "js": [
        rf"\bfunction\b\s*\*?\s*{_NAME}\s*[(<]",
        rf"(?:(?P<owner>\w+)\.(?:prototype\.)?)?{_NAME}\s*(?::[^=]+?=|[=:])\s*(?:async\b\s*)?"
        r"(?:function\b|(?:<[^>]*>)?\((?:[^()]|\([^()]*\))*\)\s*(?::[^=]+)?=>|\(\s*\{?\s*$|[\w$]+\s*=>)",
        rf"^\s*(?:(?:static|async|get|set|public|private|protected|override)\s+)*\*?\s*(?!{_CONTROL}|function\b)"
        rf"{_NAME}\s*(?:<[^(]*>)?\(",
        r"\bfunction\b|=>\s*\{",
    ],
    "c": [rf"^(?!\s*{_CONTROL})[\w\s*&:<>,\[\]]*?(?:(?P<owner>\w+)(?:<[^<>]*>)?::)?(?<![\w~]){_NAME}\s*\("],
}
_AFTER_PARAMETERS = re.compile(r"\s*(?:(?::|->|const\b|noexcept\b|override\b|final\b|where\b)[^;{]*)?\{")
_OWNER = re.compile(
    r"\b(?:impl\b(?:<.*?>)?\s*(?:.*\bfor\s+)?|(?:class|struct|module|mod|namespace|trait|const)\s+)(\w+)"
)
_CONTINUES = re.compile(r"(?:[(\[,=*/%.\\]|(?<![+-])[+-]|&&|\|\||<<|\s[?:])\s*$")
_CONTINUATION = re.compile(r"\s*(?:\.(?!\.)|[)\]?]|&&|\|\||<<|[+:] )")
_LONGEST_STATEMENT = 12
_LONGEST_LINE = 2000


class Function(NamedTuple):
    name: str
    """Empty if it has none."""
    owners: tuple[str, ...]
    first: int
    last: int
    body: tuple[int, int]
    """The line and the column, from 1, at which its body begins."""


def language_of(path: str) -> str:
    return _LANGUAGES.get(path.rpartition(".")[2].lower(), "other")


def outline(path: str | None) -> "Outline":
    return _outline(language_of(path or ""), "\n".join(source_lines(path or "")))


@functools.lru_cache(maxsize=16)
def _outline(language: str, text: str) -> "Outline":
    return Outline(language, text)


class Outline:
    """Lines count from 1. Comments and the insides of strings are blank in `text`."""

    def __init__(self, language: str, source: str) -> None:
        self.language = language
        self._source = source
        self._text = re.sub("(?sm)" + _NOT_CODE.get(language, _NOT_CODE["c"]), self._blank, source)
        self._starts = [0, *(found.end() for found in re.finditer("\n", self._text)), len(self._text) + 1]
        self.length = len(self._starts) - 1 if source else 0

    def _blank(self, found: re.Match[str]) -> str:
        text = found[0]
        blank = re.sub(r"[^\n]", " ", text)
        if text.lstrip().startswith(("//", "/*", "#", "=")):
            return blank
        for inner in re.finditer(_INTERPOLATED.get(self.language, "(?!)"), text):
            blank = f"{blank[: inner.start(1)]}{inner[1]},{blank[inner.end(1) + 1 :]}"
        return f'"{blank[1:-1]}"'

    def text(self, first: int, last: int | None = None, *, as_written: bool = False) -> str:
        last = min(last or first, self.length)
        whole = self._source if as_written else self._text
        return whole[self._starts[first - 1] : self._starts[last] - 1] if 0 < first <= last else ""

    def statement(self, line: int) -> tuple[int, int]:
        """The first and last lines of the statement that a line is part of, less any block of its own."""
        first = last = line
        while line - first < _LONGEST_STATEMENT and self._runs_on(first - 1):
            first -= 1
        while last - line < _LONGEST_STATEMENT and self._runs_on(last):
            last += 1
        return first, last

    def _runs_on(self, line: int) -> bool:
        text = self.text(line).rstrip()[-_LONGEST_LINE:]
        if not text or text.endswith((";", "{")) or line >= self.length:
            return False
        if text.endswith(","):  # Between braces it parts the members of a literal, or the arms of a match.
            before = self.text(max(line - _LONGEST_STATEMENT, 1), line)[-_LONGEST_LINE:]
            while (shorter := re.sub(r"[(\[{][^()\[\]{}]*[)\]}]", "", before)) != before:
                before = shorter
            return re.sub(r"[^(\[{]", "", before).endswith(("(", "["))
        return bool(_CONTINUES.search(text) or _CONTINUATION.match(self.text(line + 1)))

    def next_code(self, line: int) -> int:
        """The first line from this one on that holds more than brackets."""
        lines = range(line, self.length + 1)
        return next((each for each in lines if re.search(r'[\w"]', self.text(each))), line)

    # Blocks

    def _line_of(self, offset: int) -> int:
        return bisect.bisect_right(self._starts, offset)

    @functools.cached_property
    def _closing(self) -> dict[int, int]:
        pairs: dict[int, int] = {}
        opened: dict[str, list[int]] = {")": [], "}": []}
        for found in re.finditer(r"[(){}]", self._text):
            if found[0] in "({":
                opened[")" if found[0] == "(" else "}"].append(found.start())
            elif opened[found[0]]:
                pairs[opened[found[0]].pop()] = found.start()
        return pairs

    def _brace(self, offset: int) -> int | None:
        """Where the block opens that follows the header at `offset`."""
        ends = r"[({]" if self.language == "go" else r"[({]|;(?![^\[\]\n]*\])"
        while found := re.compile(ends).search(self._text, offset, offset + _LONGEST_LINE):
            closing = self._closing.get(found.start())
            if closing is None:
                return None
            is_literal = self.language == "go" and self._text[found.start() - 1] not in " )"
            if found[0] == "{" and not is_literal:
                return found.start()
            offset = closing + 1
        return None

    def _dedent(self, line: int) -> int:
        """The last line of the block that is indented under a line, with its `end`."""
        indent, last = _indent(self.text(line)), line
        for number in range(line + 1, self.length + 1):
            text = self.text(number)
            if text.strip() and _indent(text) <= indent and not re.match(r"\s*(rescue|ensure|else|\))", text):
                return number if self.language == "ruby" and re.match(r"\s*(end\b|\})", text) else last
            last = number if text.strip() else last
        return last

    def block_end(self, line: int) -> int:
        brace = None if self.language == "ruby" else self._brace(self._starts[line - 1])
        return self._dedent(line) if brace is None else self._line_of(self._closing[brace])

    def loops(self, first: int, last: int) -> dict[int, int]:
        """The last line of each loop, by its first, from the outermost on."""
        head = _RUBY_LOOP if self.language == "ruby" else _LOOP
        lines = range(max(first, 1), min(last, self.length) + 1)
        return {line: self.block_end(line) for line in lines if head.match(self.text(line)[:_LONGEST_LINE])}

    def loops_around(self, line: int) -> list[tuple[int, int]]:
        function = self.function_at(line)
        loops = self.loops(function.first if function else line - 200, line)
        return [(first, last) for first, last in loops.items() if line <= last]

    # Functions

    def function_at(self, line: int) -> Function | None:
        """The innermost function that holds a line."""
        lines = range(min(line, self.length), max(line - 3000, 0), -1)
        return next((found for each in lines if (found := self._function(each)) and found.last >= line), None)

    def functions(self, name: str) -> Iterator[Function]:
        mentions = re.finditer(rf"(?<![\w$]){re.escape(name)}(?![\w$])", self._text)
        for line in dict.fromkeys(self._line_of(found.start()) for found in mentions):
            if (function := self._function(line)) and function.name == name:
                yield function._replace(owners=(*reversed([*self._owners(line)]), *function.owners))

    def _owners(self, line: int) -> Iterator[str]:
        indent = _indent(self.text(line))
        while indent and (line := line - 1):
            text = self.text(line)
            if re.search(r"\w", text) and _indent(text) < indent and not text.rstrip().endswith(":"):
                indent = _indent(text)
                yield from _OWNER.findall(text[:_LONGEST_LINE])[:1]

    def _function(self, line: int) -> Function | None:
        text = self.text(line)[:300]
        for pattern in _HEADERS.get(self.language, _HEADERS["c"]):
            if (found := re.search(pattern, text)) and (extent := self._extent(line, found)):
                parts = found.groupdict()
                return Function(
                    parts.get("name") or "", (*filter(None, [parts.get("owner")]),), line, *extent
                )
        return None

    def _extent(self, line: int, header: re.Match[str]) -> tuple[int, tuple[int, int]] | None:
        if self.language == "ruby":
            return self._dedent(line), (line, 1)
        start = self._starts[line - 1]
        offset = start + (header.end("name") if "name" in header.groupdict() else header.start())
        if self.language not in ("go", "rust") and (header[0].rstrip(" {").endswith(("(", "=>"))):
            offset = start + len(header[0].rstrip(" {")) + header.start()
            if self._text[offset - 1] == "(":
                offset = self._closing.get(offset - 1, offset) + 1
            arrow = re.compile(r"(?:(?<==>)|\s*(?::[^=;{]+)?=>)\s*").match(self._text, offset)
            if arrow and self._text[arrow.end() : arrow.end() + 1] != "{":
                body = self._line_of(arrow.end())
                return self._dedent(line), (body, arrow.end() - self._starts[body - 1] + 1)
            if not (arrow or _AFTER_PARAMETERS.match(self._text, offset)):
                return None
        brace = self._brace(offset)
        if brace is None:
            return None
        body = self._line_of(brace)
        return self._line_of(self._closing[brace]), (body, brace - self._starts[body - 1] + 2)


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())
