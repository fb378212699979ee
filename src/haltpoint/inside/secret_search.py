"""Finds credentials in a text, by their shape or by the name beside them.

Every pattern has bounded repeats or cannot fail after an unbounded one, which keeps the time linear.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from .secret_names import HINT, compiled, is_secret, looks_random, may_hold_secret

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
OPENING = rf"(?:{_ADDRESS_OR_SIZE})?(?:[bruL@]|br|rb|u8)?(\\?(?:'''|\"\"\"|['\"]))"
BARE = r"[^\s'\"`&;,()\[\]{}<>\\]+"
NO_STRING = r"(?i)none|null|nullptr|nil|undefined|true|false|nan|[-+]?[\d._]+(?:e[-+]?\d+)?|0x[0-9a-f]+|\W+"
PLACEHOLDER = r"\$?\{.*\}|%(?:\(\w+\))?s|\$[A-Z_]+|\*+"


def recognised(text: str) -> list[tuple[int, int]]:
    lower = text.lower()
    if not compiled(HINT).search(lower):
        return []
    if len(lower) != len(text):
        lower = text.replace("\u0130", "I").lower()  # The one letter whose lower case is longer.
    return [*_by_shape(text, lower), *_by_name(text, lower)]


def _by_shape(text: str, lower: str) -> Iterator[tuple[int, int]]:
    for match in compiled(_SHAPES).finditer(text):
        if not match["jwt"] or "." in match["jwt"] or match["jwt"].startswith(("eyJhbGci", "eyJ0eXAi")):
            yield match.span()
    if "net:" in lower:
        yield from (match.span(1) for match in compiled(_KDNET_KEY).finditer(lower))
    if "PRIVATE KEY" in text:
        yield from (match.span(1) for match in compiled(_PRIVATE_KEY).finditer(text))
    if "://" in text:
        yield from (match.span(1) for match in compiled(_WEBHOOK).finditer(text))
        for match in compiled(_URL_PASSWORD).finditer(text):
            if not compiled(PLACEHOLDER).fullmatch(match[1]):
                yield match.span(1)
    if "bearer " in lower or "basic " in lower or "authorization" in lower:
        for match in compiled(_SCHEME).finditer(lower):
            value = text[match.start(3) : match.end(3)]
            has_digit = match[2] == "bearer" and len(value) >= 8 and compiled(r"\d").search(value)
            padded = match[2] == "basic" and len(value) % 4 == 0 and value.endswith("=")
            if match[1] or has_digit or padded or (match[2] != "token" and looks_random(value)):
                yield match.span(3)


def _by_name(text: str, lower: str) -> Iterator[tuple[int, int]]:
    position = 0
    while match := compiled(_ASSIGNMENT).search(lower, position):
        position = match.end()
        name_start, name_end = match.start(), match.start("sign")
        floor = max(0, name_start - 40)
        name_start = floor + len(lower[floor:name_start].rstrip("abcdefghijklmnopqrstuvwxyz0123456789_-"))
        before = text[max(0, name_start - 2) : name_start]
        name, sign = text[name_start:name_end], match["sign"]
        if before.endswith("\\") and name[0] in "nrt":
            name = name[1:]
        # A space or a comma joins only a flag to its value.
        if ((sign == " " or "," in sign) and not name.startswith("--")) or not may_hold_secret(name):
            continue
        if opening := compiled(OPENING).match(text, position):
            if _closes_a_string(text, opening):
                continue
            start = opening.end()
            position = _string_end(text, start, opening[1])
            value = text[start:position]
            if is_secret(name, value) and not compiled(r"(?i)(?:bearer|basic|token) \S*").fullmatch(value):
                yield start, position
            else:
                position = start if len(value) < 1000 else position
        elif bare := compiled(BARE).match(text, position):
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
    for match in compiled(stop).finditer(text, start):
        if match[0] in (quote, "\r", "\n"):
            return match.start()
    return len(text)


def _is_literal(before: str, name: str, sign: str, value: str, after: str) -> bool:
    """Whether an unquoted value is the secret itself, and not code, prose or a placeholder."""
    # Variables and flags are always text, so digits count, except in a switch or a tally of passed tests.
    if value.isdigit() and ((sign == "=" and name.isupper()) or name.startswith("--")):
        return len(value) >= 4 and name != "PASS"
    if after in ("(", "[") or value[0] in "$%*=:" or compiled(NO_STRING).fullmatch(value[:100]):
        return False
    if value.lower() in ("bearer", "basic", "token") or sign == ":" or (name == "PASS" and ":" in sign):
        return False
    in_call = before.endswith(("(", ", ")) or after in (",", ")")
    if sign == "=" and not in_call and (name.isupper() or before.endswith(("?", "&", ";"))):
        return True
    if name.startswith("-"):
        return sign == "=" or not value.isupper() or not value.replace("_", "").isalpha()
    if looks_random(value):
        return True
    if compiled(r"[A-Za-z_]\w*(?:(?:\.|->|::)\w+)+:?").fullmatch(value) or may_hold_secret(value):
        return bool(compiled(r"\d\d|[!@#]").search(value))
    return (sign == "=" and not in_call) or bool(compiled(r"[\d@#]").search(value))
