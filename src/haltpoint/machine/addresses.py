"""Addresses as callers write them: a number, `symbol`, `module!symbol` or `@register`, with offsets."""

import fnmatch
import re
from dataclasses import dataclass

from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.core.results import Json
from haltpoint.machine.engine import Engine

MAX_CHARS = 1000
_FORMS = "Use hexadecimal, symbol, module!symbol or @register, optionally with +0x10."
_NUMBER = r"(?:0[xX])?[0-9a-fA-F]{1,16}(?:`[0-9a-fA-F]{8})?|0n[0-9]{1,20}"
_REGISTER_ALIASES = {"rip": "pc", "eip": "pc", "ip": "pc", "rsp": "sp", "esp": "sp"}


@dataclass(frozen=True)
class AddressExpression:
    base: str
    offset: int

    @property
    def number(self) -> int | None:
        return _number(self.base) if re.fullmatch(_NUMBER, self.base) else None


def parse_address(text: str) -> AddressExpression:
    _check_length(text)
    parts, offset = re.split(r"([-+])", text.strip()), 0
    while len(parts) > 1 and (parts[0] or len(parts) > 3) and re.fullmatch(_NUMBER, parts[-1].strip()):
        digits, sign = parts.pop(), parts.pop()
        offset += int(f"{sign}1") * _number(digits.strip())
    base = "".join(parts).rstrip()
    if not base or re.search(r"[\x00-\x1f;\"]", base):
        raise BadRequest(f"Cannot read the address {text[:100]!r}. {_FORMS}")
    return AddressExpression(base, offset)


def _check_length(text: str) -> None:
    if len(text) > MAX_CHARS:
        raise OverLimit(f"An address or a symbol may have {MAX_CHARS:,} characters. Shorten it.")


def _number(text: str) -> int:
    return int(text[2:]) if text.startswith("0n") else int(text.replace("`", ""), 16)


def register_name(written: str) -> str:
    name = written.strip().lstrip("@$").lower()
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,30}", name):
        raise BadRequest(f"There is no register {written[:50]!r}. List them to see their names.")
    return _REGISTER_ALIASES.get(name, name)


def is_module(name: str, wanted: str) -> bool:
    """Whether a module has the wanted name, ignoring case and extension."""
    name, wanted = name.lower(), wanted.lower()
    stem = name.rpartition(".")[0]
    # DbgEng writes a hyphen or a space as an underscore.
    forms = (name, stem, _library(name), name.partition(".")[0], re.sub(r"\W", "_", stem))
    return any(form and fnmatch.fnmatchcase(form, wanted) for form in forms)


def _library(name: str) -> str:
    """`libc` for `libc-2.31.so` and for `libc.so.6`."""
    stem, is_library, _ = name.partition(".so")
    bare = stem.rstrip("0123456789.")
    plain = bare[:-1] if bare.endswith("-") else bare + stem[len(bare) :].partition(".")[0]
    return plain if is_library else name


async def find_symbols(engine: Engine, pattern: str) -> list[Json]:
    """The symbols that match `name` or `module!name`, with * and ? as wildcards; the program's first."""
    _check_length(pattern)
    module, _, name = pattern.strip().rpartition("!")
    loaded = [each["name"] for each in await engine.call("modules")]
    within = [each for each in loaded if is_module(each, module)] if module else None
    found = await engine.call("symbols", "search the symbols", pattern=name or "*", within=within)
    wanted = [each for each in found if not module or is_module(each["module"], module)]
    return sorted(wanted, key=lambda each: [each["module"]] != loaded[:1])


async def resolve(engine: Engine, given: int | str) -> int:
    if isinstance(given, int):
        address = given
    else:
        written = parse_address(given)
        address = await _base(engine, written) + written.offset
    if not 0 <= address < 1 << 64:
        raise BadRequest(f"{given} is outside the address space.")
    return address


async def _base(engine: Engine, written: AddressExpression) -> int:
    base = written.base
    if base[0] in "@$":
        return int(await engine.call("register", f"read {base}", name=register_name(base)))
    # `add` and `face` are numbers, unless the program has a symbol of that name.
    if written.number is not None and base[0].isdigit():
        return written.number
    if not set(base) & set("*?") and (found := await find_symbols(engine, base)):
        overloads = {e["name"] for e in found if "(" in e["name"] and e["module"] == found[0]["module"]}
        if len(overloads := {each for each in overloads if "[clone" not in each}) > 1:
            raise BadRequest(f"{base[:200]} could be {' or '.join(sorted(overloads)[:5])[:600]}. Name one.")
        return int(found[0]["address"])
    modules = await engine.call("modules")
    if module := next((each for each in modules if is_module(each["name"], base)), None):
        return int(module["base"])
    if written.number is not None:
        return written.number
    wanted, has_module, _ = base.rpartition("!")
    if has_module and not any(is_module(each["name"], wanted) for each in modules):
        raise BadRequest(f"No module {wanted[:100]} is loaded. List the modules, or run on until it is.")
    raise BadRequest(f"There is no symbol {base[:200]}. Search the symbols with a pattern, such as *name*.")
