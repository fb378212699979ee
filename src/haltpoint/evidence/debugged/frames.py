"""Frames and their values, as evidence. Nothing here runs any of the program's code."""

import contextlib
import json
import re
from collections.abc import Iterable, Sequence

from haltpoint.adapters.native import Native
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.evidence.debugged.source import language_of, outline
from haltpoint.evidence.shapes import Frame, Value
from haltpoint.inside.folding import fold
from haltpoint.languages.syntax.code import Code
from haltpoint.languages.syntax.outline import Function, Outline
from haltpoint.languages.syntax.tree import Path
from haltpoint.session.reading import Reader

DEEPEST = 400
RESULT = re.compile(r"(?i)[(\[]?return value[)\]]?|\(return\)|\$ReturnValue")
"""The names that debuggers give to what a call has returned."""

_VALUE_CHARS = 120
_MAX_LOCALS, _MAX_USED, _OTHER_LOCALS, _MAX_ENTRIES = 100, 10, 10, 12
_MAX_OPENED, _REPEATED_CHARS = 2, 60
_NIL = re.compile(r"(?:\S+ )?(?:nil|null|undefined|<null>|nullptr|NULL|None|0x0+)(?: <nil>)?")
_BARE = re.compile(r"(?!Promise$)[A-Z]\w*(\(\d+\))?")
_UNTELLING = re.compile(
    r"(?i)^function$|^\*testing\.|^\*?(pthread_|std::|sync\.(rw)?|thread::)(mutex|cond|barrier|waitgroup)"
)
_NO_VALUE = re.compile(
    r"ƒ |class |<error|<variable not|<register|global \{|\{.*\(.*\)\} 0x|0x\w+ \(\S+`.* at "
)
# A getter is the program's code, unless it is built in, as a Map's size is.
_PROPERTY = (
    "((o,k)=>{{for(let p=o;p!=null;p=Object.getPrototypeOf(p)){{const d=Object.getOwnPropertyDescriptor(p,k);"
    "if(d?.get&&!/native code/.test(d.get))throw 0;if(d)break}}return o[k]}})({},{})"
)


def file_of(frame: Body) -> str | None:
    return (frame.get("source") or {}).get("path") or None


def language(frame: Body) -> str:
    return language_of(file_of(frame) or "")


def statement_of(frame: Body) -> Code:
    return outline(file_of(frame)).statement(frame.get("line") or 0)


def function_of(frame: Body) -> Function | None:
    column = frame.get("column") if language(frame) == "js" else None  # Only js-debug's is exact.
    return outline(file_of(frame)).function_at(frame.get("line") or 0, column)


def named(frame: Body) -> Frame:
    """A frame without source or values."""
    file = file_of(frame) or (frame.get("source") or {}).get("name")
    shown: Frame = {"name": str(frame.get("name"))[:120], "file": file, "line": frame.get("line") or None}
    if not file and frame.get("instructionPointerReference"):
        shown["address"] = short_addresses(frame["instructionPointerReference"])
    return shown


def short_addresses(text: str) -> str:
    return re.sub(r"\b0x0+(?=[0-9a-fA-F])", "0x", text)


def is_nil(text: str) -> bool:
    return bool(_NIL.fullmatch(text))


def is_telling(variable: Body) -> bool:
    value = str(variable.get("value"))
    is_noise = variable.get("name") in (value, "gtest_ar")  # a Ruby class, and what an EXPECT declares
    return not (is_noise or _NO_VALUE.match(value) or _UNTELLING.search(variable.get("type") or ""))


def text_of(reader: Reader, variable: Body, limit: int = _VALUE_CHARS) -> str:
    text = str(variable.get("value") or variable.get("type") or "")
    if not text.startswith(("'", '"')):
        # Delve repeats a number in hexadecimal, and lldb shows the members behind a null pointer.
        text = re.sub(
            r"^(\d+) = 0x\w+$|^(0x0) \{.*", lambda found: found[1] or found[2], short_addresses(text)
        )
        text = re.sub(r"(?s)\n +at .*", "", text)  # A JavaScript error's text is its whole stack.
        text = re.sub(r"^\S+ len: (\d+), cap: \d+, ", r"len \1 ", text)
    return " ".join(reader.describe({"name": variable["name"], "value": text}, limit)["value"].split("\n"))


async def variables(reader: Reader, frame: Body) -> dict[str, Body]:
    """A frame's arguments and locals, by name."""
    try:
        listed, _ = await reader.locals(frame, 0, _MAX_LOCALS)
    except Refused:
        return {}
    # lldb tells variables of one name apart by their lines. The last is the innermost.
    renamed = [{**each, "name": each["name"].partition(" @ ")[0]} for each in listed]
    for each in renamed:
        if language(frame) == "js" and each.get("variablesReference") and _BARE.fullmatch(each["value"]):
            each["value"] = await _opened(reader, each)
        if str(each.get("type")).endswith("&"):  # A C++ reference is shown as an address.
            each["value"] = re.sub(r"^@?0x\w+:? (?=\S)", "", each["value"])
            if re.fullmatch(r"0x\w+", each["value"]) and each.get("variablesReference"):
                with contextlib.suppress(Refused, ValueError):
                    ((referent,), _) = await reader.children(each, 0, 2)
                    each["value"] = referent["value"]
    return {each["name"]: each for each in renamed if each["name"] and not each["name"].startswith("__")}


async def _opened(reader: Reader, variable: Body) -> str:
    """js-debug gives `this` and a result by their class alone."""
    try:
        listed, total = await reader.children(variable, 0, _MAX_USED)
    except Refused:
        return str(variable["value"])
    is_array = variable["value"].startswith("Array(")
    own = [each for each in listed if each["name"].isdecimal() or not is_array]
    shown = [
        f"{each['name']}: " * (not is_array) + text_of(reader, each, 40) for each in own if is_telling(each)
    ]
    inner = ", ".join(shown + ["…"] * (total > len(listed)))
    return (
        f"{variable['value']} [{inner}]"
        if is_array
        else f"{variable['value']} {{{inner}}}".removeprefix("Object ")
    )


async def _members(reader: Reader, variable: Body) -> str | None:
    """lldb sums up a struct by its first two or three members, which are often mere addresses."""
    try:
        listed, total = await reader.children(variable, 0, _MAX_LOCALS)
    except Refused:
        return None
    texts = [(each["name"], text_of(reader, each, 40)) for each in listed if is_telling(each)]
    plain = [f"{name}:{text}" for name, text in texts if not re.match(r'0x(?!0$)(?!\w+ ")|\S+ @ 0x', text)]
    shown = [each for n, each in enumerate(plain) if len(", ".join(plain[: n + 1])) < 2 * _VALUE_CHARS]
    if not shown or listed[0]["name"].startswith("["):
        return None
    start = text_of(reader, variable).partition("{")[0]
    return f"{start}{{{', '.join(shown + ['…'] * (total > len(shown)))}}}"


class Scope:
    """The values that can be seen from one frame."""

    def __init__(self, reader: Reader, frame: Body, known: dict[str, Body]) -> None:
        self.reader, self.frame, self.locals = reader, frame, known
        self._language, self._code = language(frame), outline(file_of(frame))
        self._found: dict[Path, Body | None] = {(name,): each for name, each in known.items()}

    @classmethod
    async def of(cls, reader: Reader, frame: Body) -> "Scope":
        return cls(reader, frame, await variables(reader, frame))

    async def evaluate(self, expression: str) -> Body | None:
        try:
            found = await self.reader.evaluate(expression, self.frame)
        except Refused:
            return None
        return None if _NO_VALUE.match(found["value"]) else found

    async def find(self, path: Path) -> Body | None:
        """A variable or one of its members. It has `walked` if evaluating it would call something."""
        if path not in self._found:
            found = await (self._member(path) if len(path) > 1 else self._outer(path[0]))
            self._found[path] = found and {**found, "name": "".join(path), "path": path}
        return self._found[path]

    def found(self, name: str) -> Body | None:
        """What `find` has already given under that name."""
        return next((each for each in self._found.values() if each and each["name"] == name), None)

    async def _outer(self, name: str) -> Body | None:
        if name in self._code.grammar.builtins:
            return None
        if self._language == "ruby":  # A bare name that is no local is a method.
            return await self.evaluate(name) if name[0] in "@$" or name.isupper() else None
        is_safe = self._language in ("c", "go", "js") or (self._language == "rust" and name.isupper())
        is_type = self._language == "js" and name[0].isupper() and not name.isupper()
        return await self.evaluate(name) if is_safe and not is_type else None

    async def _member(self, path: Path) -> Body | None:
        holder, part = await self.find(path[:-1]), path[-1]
        if holder is None:
            is_package = self._language == "go" and len(path) == 2
            return await self.evaluate("".join(path)) if is_package else None
        if is_nil(text_of(self.reader, holder)):
            return None
        key = part[1:-1].strip() if part[0] == "[" else part.lstrip("?.->")
        inner = Outline(self._code.grammar, [f"{key};"]).lines(1).used if part[0] == "[" else []
        if not all([(found := await self.find(each)) and not found.get("walked") for each in inner]):
            return None
        if self._language == "js" and not key.startswith("#"):
            index = key if part[0] == "[" else json.dumps(key)
            return await self.evaluate(_PROPERTY.format("".join(path[:-1]), index))
        is_plain = part[0] == "." or bool(re.search(r"[*\]]\s*(const)?\s*$", holder.get("type") or ""))
        if self._language in ("go", "js") or (
            self._language == "c" and is_plain and not holder.get("walked")
        ):
            return await self.evaluate("".join(path))
        if inner:
            key = str((await self.evaluate(key) or {}).get("value"))
        return await self._child(holder, key, is_index=part[0] == "[")

    async def _child(self, holder: Body, key: str, is_index: bool) -> Body | None:
        """By listing the members, where an operator or a property could be the program's code."""
        is_keyed = re.search(r"(?i)map|set<", holder.get("type") or "")
        if not holder.get("variablesReference") or (is_index and (is_keyed or not key.isdecimal())):
            return None
        if self._language not in ("c", "rust") and not is_index:
            return None
        try:
            listed, _ = await self.reader.children(holder, *((int(key), 1) if is_index else (0, _MAX_LOCALS)))
        except Refused:
            return None
        found = next((each for each in listed if each["name"].strip("[]") in (key, f"__{key}")), None)
        if found is None and re.match(
            r"(const )?std::(__\w+::)?(unique|shared)_ptr<", holder.get("type") or ""
        ):
            pointer = next((each for each in listed if each["name"] in ("pointer", "object", "get()")), None)
            return pointer and await self._child({**pointer, "type": ""}, key, is_index)
        return found and {**found, "walked": True}

    async def used(self, code: Code) -> list[Body]:
        """The values that some code uses: of each path as much as exists, and what holds a nil."""
        shown: dict[str, Body] = {}
        for path in code.used[: 2 * _MAX_USED]:
            chain = [each for size in range(len(path)) if (each := await self.find(path[: size + 1]))]
            ends_in_nil = len(chain) > 1 and is_nil(text_of(self.reader, chain[-1]))
            shown |= {each["name"]: each for each in chain[-2 if ends_in_nil else -1 :]}
        return list(filter(is_telling, shown.values()))[:_MAX_USED]

    def is_set(self, name: str) -> bool:
        """False for a local whose declaration has yet to run, and for what is no variable."""
        adapter, value = self.reader.debuggee.adapter, str(self.locals[name].get("value"))
        if RESULT.fullmatch(name) or not is_telling(self.locals[name]):
            return False
        code, line = self._code, self.frame.get("line") or 0
        if value in ("undefined", "nil") and self._language in ("js", "ruby"):
            return name in code.before(line).names
        if isinstance(adapter, Native) and adapter.is_rust and code.length:
            return name in code.lines(line - 500, line).names  # The compiler adds some.
        return adapter.is_assigned(name, self.frame)

    async def values(self, code: Code | None, with_others: bool) -> list[Value]:
        found = {each["name"]: each for each in await self.used(code)} if code else {}
        found = {name: each for name, each in found.items() if name not in self.locals or self.is_set(name)}
        others = [each for name, each in self.locals.items() if name not in found and self.is_set(name)]
        shown = self.show([*found.values(), *others[: _OTHER_LOCALS * with_others]])
        if with_others and len(others) > _OTHER_LOCALS:
            shown.append({"name": "…", "value": f"{len(others) - _OTHER_LOCALS} more"})
        return shown

    def show(self, found: Iterable[Body]) -> list[Value]:
        return [{"name": each["name"], "value": text_of(self.reader, each)} for each in found]


async def detailed(reader: Reader, frame: Body, with_others: bool) -> Frame:
    shown = named(frame)
    statement = statement_of(frame)
    shown["first_line"], shown["last_line"] = statement.first, statement.last
    scope = await Scope.of(reader, frame)
    shown["locals"] = await scope.values(statement, with_others)
    if with_others and language(frame) in ("c", "rust"):
        for value in [each for each in shown["locals"] if each["value"].endswith(", ...}")][:_MAX_OPENED]:
            if variable := scope.found(value["name"]):
                value["value"] = await _members(reader, variable) or value["value"]
    return shown


def is_at_start(frame: Body) -> bool:
    function = function_of(frame)
    return bool(function and frame["line"] <= function.body[0])


def is_wrapper(frame: Body) -> bool:
    """Go makes one for a `go` or `defer` statement, and gives it that statement's line."""
    return bool(re.search(r"\.(go|defer)wrap\d+$", str(frame.get("name"))))


def first_own(reader: Reader, frames: Sequence[Body]) -> int:
    """The index of the first frame that does more than carry out a crash or a wait."""
    return next((n for n, frame in enumerate(frames) if not reader.debuggee.adapter.is_machinery(frame)), 0)


async def stack(
    reader: Reader, frames: Sequence[Body], details: int = 5, others: bool = True, start: int = 0
) -> list[Frame]:
    """The frames that matter, folded. The first `details` of them have source and values."""
    adapter = reader.debuggee.adapter
    rest = [each for each in frames[start or first_own(reader, frames) :] if not is_wrapper(each)]
    if len(rest) > 1 and (own := [each for each in rest if not adapter.is_library(each)])[1:]:
        # Rust runs a test from a closure that bears its name.
        rest = [
            each for each in rest if each is not own[-1] or each["name"] != own[-2]["name"] + "::{{closure}}"
        ]
    if rest and language(rest[0]) in ("js", "ruby"):
        rest = [each for each in rest if not adapter.is_machinery(each)] or rest
    entries = fold(rest, lambda frame: (frame.get("name"), frame.get("line")), adapter.is_library, 1)
    shown: list[Frame] = []
    told: list[Value] = []
    for index, folded, what in entries[:_MAX_ENTRIES]:
        frame = rest[index]
        matters = index == 0 or not adapter.is_library(frame)
        if details and matters and outline(file_of(frame)).length:
            shown.append(await detailed(reader, frame, others))
            # An argument that is handed down would fill each frame with the same long text.
            values = shown[-1]["locals"]
            shown[-1]["locals"] = [each for each in values if each not in told]
            told += [each for each in values if len(each["value"]) > _REPEATED_CHARS]
            details, others = details - 1, False
        else:
            shown.append(named(frame))
        if folded and (what != "library" or index + folded < len(rest) - 1):
            is_cut = len(frames) >= DEEPEST and index + folded + 8 >= len(rest)
            shown[-1] |= {"folded": folded, "folded_kind": what + ", and more that were not read" * is_cut}
            if is_cut:
                return shown
    if len(entries) > _MAX_ENTRIES:
        shown[-1] |= {"folded": len(rest) - entries[_MAX_ENTRIES - 1][0] - 1, "folded_kind": "callers"}
    return shown
