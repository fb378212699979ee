"""Finds credentials by their shape or by the name beside them, and replaces them with `MASK`.

What is masked is remembered, and then masked under any name: see `remembered.py`.

Every pattern has bounded repeats or cannot fail after an unbounded one, which keeps the time linear.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from . import remembered

MASK = "[masked]"
MAX_DEPTH = 250

_PLAIN, _WEAK, _STRONG = range(3)

# Lower-case text that holds none of these holds no secret.
_HINT = (
    r"pass|pwd|secret|token|key|auth|credential|cookie|signature|bearer |basic |://|eyj|akia|asia|aiza"
    r"|gh[pousr]_|github_pat_|gl[a-z]{2,3}-|xox|xapp-|sk[-_]|rk_|whsec_|ya29|gocspx|npm_|pypi-|hf_"
)
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_SHAPES = (
    r"(?=[AgxsrwyGnphe])" + _WORD_START + r"(?:A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"
    r"|gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|gl(?:pat|rt|dt|ptt|cbt)-[\w-]{20,}"
    r"|(?:xox[abeprs]|xapp)-\d[A-Za-z0-9-]{9,}|[sr]k_(?:live|test)_[A-Za-z0-9]{10,}|whsec_[A-Za-z0-9]{20,}"
    r"|AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}|(?:npm|hf)_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}"
    r"|sk-(?=[\w-]{0,40}?[A-Za-z0-9]{16})[\w-]{20,}|(?P<jwt>eyJ[\w-]{10,}(?:\.[\w-]+){0,4}))"
)
_BREAK = r"(?:[ \t]{0,40}(?:\r|\n|\\{1,2}[rn])){1,6}[ \t]{0,40}"
_PRIVATE_KEY = (
    rf"-----BEGIN [A-Z0-9 ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----(?:{_BREAK}| )?"
    rf"((?:(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]{{0,100}}{_BREAK}){{0,4}}"
    rf"[A-Za-z0-9+/=]+(?:{_BREAK}[A-Za-z0-9+/=]+(?![^\r\n\\'\"….-])| [A-Za-z0-9+/=]{{16,}}){{0,1000}})"
)
_URL_PASSWORD = r"://[^\s:/?#'\"\[]{0,128}:([^\s/'\"]{1,256})@"
_KDNET_KEY = r"\bnet:[^\s'\"]{0,200}?\bkey=(\w{1,13}(?:\.\w{1,13}){3})"
_WEBHOOK = r"://hooks\.slack\.com/services/([\w/]{20,})"
_SCHEME = r"(authorization\W{1,8}b?\W?)?\b(bearer|basic|token) ([\w.~+/-]+=*)"
_ASSIGNMENT = (
    r"(?:pass|pwd|secret|token|key|auth|credential|cookie|signature)[\w-]{0,32}(?![\w-])"
    r"(?P<sign>(?:\\?['\"]\]?)?(?:: ?[\w.&\[\]| ]{1,24} = | {0,24}(?:=>|:=|[=!]==?|[=:]) {0,24})"
    r"|['\"], ?(?=['\"])| (?![ -]))"
)
_ADDRESS_OR_SIZE = r"0x[0-9a-f]{1,16} (?:<[\w.+]{1,80}> )?|len \d{1,12} |\[\]uint8 len: \d+, cap: \d+, "
_OPENING = rf"(?:{_ADDRESS_OR_SIZE})?(?:[bruL@]|br|rb|u8)?(\\?(?:'''|\"\"\"|['\"]))"
_BARE = r"[^\s'\"`&;,()\[\]{}<>\\]+"
_WRAPPERS = r"(?:\([\w *:]{1,60}\) ?)?(?:[\w:.]{1,60}\(){0,3}"
_QUOTED = r"""(['"])((?:(?!\1)[^\\]|\\.)*)\1?"""
_NO_STRING = r"(?i)none|null|nullptr|nil|undefined|true|false|nan|[-+]?[\d._]+(?:e[-+]?\d+)?|0x[0-9a-f]+|\W+"
_PLACEHOLDER = r"\$?\{.*\}|%(?:\(\w+\))?s|\$[A-Z_]+|\*+"
_PATH = r"(?:~|\.{0,2})/[\w.-]*(?:/|$)|[A-Za-z]:[\\/]"

_STRONG_NAME = (
    r"(?:password|passwd|pass_?phrase|_secret|_credential|_authorization|_pwd|^_pass"
    r"|_(?:db|smtp|mail|ftp|user|admin|root|proxy|redis|mysql)_?pass"
    r"|_(?:api|private|secret|access|signing|encryption|master|account|license)_?key"
    r"|_(?:access|auth|oauth|refresh|api|bearer|id|session|secret|private|bot|github|gh|gitlab|slack|npm|hf"
    r"|vault)_?token|_(?:client|app)secret)"
    r"s?(?:_(?:\d+|value|str|string|text|bytes|b|base|raw|plain|confirm|confirmation))*$"
)
_WEAK_NAME = r"password|passwd|_(?:secret|token|key|apikey|auth|credential|cookie|signature)s?(?:_|$)"


def spans(text: str) -> list[tuple[int, int]]:
    """Where the secrets are, as ordered (start, end) pairs that do not touch."""
    found = _recognised(text)
    secrets = remembered.current()
    for pattern, name in list(secrets.expected.items()) if secrets is not None else ():
        found += [match.span(1) for match in re.finditer(pattern, text) if is_secret(name, match[1])]
    for start, end in found:
        # In source, `password=given_value` names a variable, which must stay readable elsewhere.
        if text[start - 1] != "=" or not _re(r"[A-Za-z]*[_.][A-Za-z_.]*").fullmatch(text, start, end):
            remember(text[start:end])
    merged: list[tuple[int, int]] = []
    for start, end in sorted((*found, *(secrets.spans(text) if secrets else ()))):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif text[start:end] not in ("", MASK):
            merged.append((start, end))
    return merged


def _recognised(text: str) -> list[tuple[int, int]]:
    lower = text.lower()
    if not _re(_HINT).search(lower):
        return []
    if len(lower) != len(text):
        lower = text.replace("\u0130", "I").lower()  # The one letter whose lower case is longer.
    return [*_by_shape(text, lower), *_by_name(text, lower)]


def remember(secret: str) -> None:
    """Has a value masked wherever it appears from now on."""
    if MASK not in secret and not _re(_PLACEHOLDER).fullmatch(secret):
        remembered.remember(secret)
        if credential := _re(r"(?i)(?:bearer|basic|token) (\S+)").fullmatch(secret):
            remembered.remember(credential[1])


def mask(text: str) -> str:
    """The text with each secret replaced by `MASK`."""
    # A mask changes what stands beside its neighbours, which can reveal one more secret.
    for _ in range(4):
        found = spans(text)
        if not found:
            break
        text = cover(text, found)
    return text


def mask_in_place(text: str) -> str:
    """The text masked without changing its length, so that offsets into it still hold."""
    parts: list[str] = []
    position = 0
    for start, end in spans(text):
        parts += (text[position:start], MASK.ljust(end - start, "*")[: end - start])
        position = end
    return "".join(parts) + text[position:]


def cover(text: str, found: list[tuple[int, int]]) -> str:
    """The text with `MASK` in place of each span that starts within it."""
    parts: list[str] = []
    position = 0
    for start, end in found:
        if start < len(text):
            parts += (text[position:start], MASK)
            position = end
    return "".join(parts) + text[position:]


def mask_value(name: str, value_text: str) -> str:
    """A debugger's rendering of a value, masked. `name` is a variable, an expression or a quoted key."""
    if _strength(name) == _PLAIN:
        return mask(value_text)
    opening = _re(_WRAPPERS + _OPENING).match(value_text)
    if _re(r"(?:\w+\[\d+\] )?[\[(]b?['\"]").match(value_text):
        found = [match.span(2) for match in _re(_QUOTED).finditer(value_text, 0, 100_000)]
    elif opening:
        # Some debuggers do not escape the quotes within a string.
        end = value_text.rfind(opening[1], opening.end())
        cut_short = end < 0 or not _re(r"[).… ]*(?:\(\d+ \w+\))?").fullmatch(
            value_text, end + len(opening[1])
        )
        found = [(opening.end(), len(value_text) if cut_short else end)]
    elif _re(_BARE).fullmatch(value_text) and not _re(_NO_STRING).fullmatch(value_text):
        found = [(0, len(value_text))]
    else:
        found = []
    found = [(start, end) for start, end in found if is_secret(name, value_text[start:end])]
    for start, end in found:
        remember(value_text[start:end] + ("…" if value_text.startswith(("…", "..."), end + 1) else ""))
    return mask(cover(value_text, found))


def mask_data(data: Any, name: str = "", depth: int = 0) -> Any:
    """A deep copy of JSON-like data with every string masked. `name` is the key that it stands under."""
    if isinstance(data, str):
        if name and is_secret(name, data):
            remember(data)
            return MASK
        secrets = remembered.current()
        return MASK if secrets and name == "value" and secrets.is_word(data) else mask(data)
    if depth >= MAX_DEPTH and isinstance(data, (list, tuple, dict)):
        return MASK
    if isinstance(data, (list, tuple)):
        names = (flag_name(before) or name for before in (None, *data))
        return [mask_data(item, item_name, depth + 1) for item, item_name in zip(data, names)]
    if not isinstance(data, dict):
        return data
    label = data.get("name") or data.get("expression")
    copy: dict[Any, Any] = {}
    for key, item in data.items():
        is_text = isinstance(key, str)
        shown = mask(key) if is_text else key
        if shown != key and shown in copy:
            shown = f"{shown} {len(copy)}"
        if key in ("value", "result") and isinstance(label, str) and isinstance(item, str):
            copy[shown] = mask_value(label, item)
        else:
            copy[shown] = mask_data(item, key if is_text else "", depth + 1)
    return copy


def mask_all(data: Any) -> Any:
    """As `mask_data`, and also masks a value that comes before the name which shows it to be a secret."""
    secrets = remembered.current()
    known = len(secrets or ())
    masked = mask_data(data)
    return masked if len(secrets or ()) == known else mask_data(masked)


def may_hold_secret(name: str) -> bool:
    return _strength(name) != _PLAIN


def always_holds_secret(name: str) -> bool:
    return _strength(name) == _STRONG


def is_secret(name: str, string: str) -> bool:
    """Whether a string is a secret as a whole, going by the name that holds it."""
    strength = _strength(name)
    if strength == _PLAIN or not string:
        return False
    if strength == _WEAK:
        return _looks_random(string) and not _is_identifier(name, string)
    return not ("pwd" in name.lower() and _re(_PATH).match(string))


def flag_name(argument: object) -> str:
    """The name that a command-line argument gives to the next one: itself if it is a flag, else empty."""
    if type(argument) is str and argument.startswith("-") and _re(r"--?[\w-]{3,60}").fullmatch(argument):
        return argument
    return ""


@lru_cache(maxsize=None)  # noqa: UP033
def _re(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def _strength(name: str) -> int:
    """How surely a name holds a secret: not at all, only if the value looks random, or always."""
    return _expression_strength(name[-200:])


@lru_cache(maxsize=4096)
def _expression_strength(expression: str) -> int:
    if not _re(_HINT).search(expression.lower()):
        return _PLAIN
    if _re(r"--?token").fullmatch(expression):
        return _STRONG
    # In `secret.name` and `secret["name"]` the value is the name; in `secret.strip()` it is the secret.
    member = _re(r"(?:\.(\w+)|\[['\"]([^'\"]+)['\"]\])$").search(expression)
    names = [member[1] or member[2]] if member else _re(r"[\w-]+").findall(expression)
    return max(map(_name_strength, names), default=_PLAIN)


def _name_strength(name: str) -> int:
    words = "_" + "_".join(_re(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+").findall(name)).lower()
    if words.startswith(("_is_", "_has_", "_no_", "_use_", "_ask_", "_public_")):
        return _PLAIN
    if _re(_STRONG_NAME).search(words):
        return _STRONG
    return _WEAK if _re(_WEAK_NAME).search(words) else _PLAIN


def _looks_random(string: str) -> bool:
    sample = string[:200]
    if len(sample) < 16 or not _re(r"[\w+/=.~:%…-]+").fullmatch(sample):
        return False
    # Random text changes between digits, capitals and small letters far more often than words do.
    runs = "_".join(_re(r"[A-Za-z0-9]{12,}").findall(_re(r"[+/]").sub("", sample)))
    pieces = _re(r"[A-Z]?[a-z]+|[A-Z]+|\d+").findall(runs)
    longest_mean = 3.7 if _re(r"\d[A-Za-z]+\d").search(runs) else 2.5
    return bool(pieces) and len(runs) / len(pieces) <= longest_mean


def _is_identifier(name: str, string: str) -> bool:
    """Whether random-looking text is a path, a UUID, a git hash, or a digest that serves as a key."""
    if _re(_PATH).match(string) or _re(r"(?i)[0-9a-f]{40}|[0-9a-f]{8}-[0-9a-f-]{27}").fullmatch(string):
        return True
    return name.rstrip("'\"]").endswith(("key", "Key")) and bool(_re(r"[0-9a-f]+").fullmatch(string))


def _by_shape(text: str, lower: str) -> Iterator[tuple[int, int]]:
    for match in _re(_SHAPES).finditer(text):
        if not match["jwt"] or "." in match["jwt"] or match["jwt"].startswith(("eyJhbGci", "eyJ0eXAi")):
            yield match.span()
    if "net:" in lower:
        yield from (match.span(1) for match in _re(_KDNET_KEY).finditer(lower))
    if "PRIVATE KEY" in text:
        yield from (match.span(1) for match in _re(_PRIVATE_KEY).finditer(text))
    if "://" in text:
        yield from (match.span(1) for match in _re(_WEBHOOK).finditer(text))
        for match in _re(_URL_PASSWORD).finditer(text):
            if not _re(_PLACEHOLDER).fullmatch(match[1]):
                yield match.span(1)
    if "bearer " in lower or "basic " in lower or "authorization" in lower:
        for match in _re(_SCHEME).finditer(lower):
            value = text[match.start(3) : match.end(3)]
            has_digit = match[2] == "bearer" and len(value) >= 8 and _re(r"\d").search(value)
            padded = match[2] == "basic" and len(value) % 4 == 0 and value.endswith("=")
            if match[1] or has_digit or padded or (match[2] != "token" and _looks_random(value)):
                yield match.span(3)


def _by_name(text: str, lower: str) -> Iterator[tuple[int, int]]:
    position = 0
    while match := _re(_ASSIGNMENT).search(lower, position):
        position = match.end()
        name_start, name_end = match.start(), match.start("sign")
        floor = max(0, name_start - 40)
        name_start = floor + len(lower[floor:name_start].rstrip("abcdefghijklmnopqrstuvwxyz0123456789_-"))
        before = text[max(0, name_start - 2) : name_start]
        name, sign = text[name_start:name_end], match["sign"]
        if before.endswith("\\") and name[0] in "nrt":
            name = name[1:]
        # A space or a comma joins only a flag to its value.
        if ((sign == " " or "," in sign) and not name.startswith("--")) or _strength(name) == _PLAIN:
            continue
        if opening := _re(_OPENING).match(text, position):
            if _closes_a_string(text, opening):
                continue
            start = opening.end()
            position = _string_end(text, start, opening[1])
            value = text[start:position]
            if is_secret(name, value) and not _re(r"(?i)(?:bearer|basic|token) \S*").fullmatch(value):
                yield start, position
            else:
                position = start if len(value) < 1000 else position
        elif bare := _re(_BARE).match(text, position):
            after = text[bare.end() : bare.end() + 1]
            if is_secret(name, bare[0]) and _is_literal(before, name, sign, bare[0], after):
                yield bare.span()
                position = bare.end()
            elif len(bare[0]) >= 1000:
                position = bare.end()


def _closes_a_string(text: str, quote: re.Match[str]) -> bool:
    """Whether the quote ends a string, as in `input("Password: ")`, instead of starting one."""
    if text[quote.end() : quote.end() + 1] not in ")]},;+.% \r\n":
        return False
    line = text[max(0, quote.start() - 200) : quote.start()].rpartition("\n")[2]
    return line.count(quote[1]) % 2 == 1


def _string_end(text: str, start: int, quote: str) -> int:
    """Where the string's content ends: at its closing quote or, if it was cut short, with the line."""
    stop = re.escape(quote) + (r"|\\." if len(quote) == 3 else r"|\\.|[\r\n]")
    for match in _re(stop).finditer(text, start):
        if match[0] in (quote, "\r", "\n"):
            return match.start()
    return len(text)


def _is_literal(before: str, name: str, sign: str, value: str, after: str) -> bool:
    """Whether an unquoted value is the secret itself, and not code, prose or a placeholder."""
    # Variables and flags are always text, so digits count, except in a switch or a tally of passed tests.
    if value.isdigit() and ((sign == "=" and name.isupper()) or name.startswith("--")):
        return len(value) >= 4 and name != "PASS"
    if after in ("(", "[") or value[0] in "$%*=:" or _re(_NO_STRING).fullmatch(value[:100]):
        return False
    if value.lower() in ("bearer", "basic", "token") or sign == ":" or (name == "PASS" and ":" in sign):
        return False
    in_call = before.endswith(("(", ", ")) or after in (",", ")")
    if sign == "=" and not in_call and (name.isupper() or before.endswith(("?", "&", ";"))):
        return True
    if name.startswith("-"):
        return sign == "=" or not value.isupper() or not value.replace("_", "").isalpha()
    if _looks_random(value):
        return True
    if _re(r"[A-Za-z_]\w*(?:(?:\.|->|::)\w+)+:?").fullmatch(value) or _strength(value) != _PLAIN:
        return bool(_re(r"\d\d|[!@#]").search(value))
    return (sign == "=" and not in_call) or bool(_re(r"[\d@#]").search(value))
