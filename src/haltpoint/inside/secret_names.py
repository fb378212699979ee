"""Whether a string is a secret, going by the name that holds it and by how random it looks."""

from __future__ import annotations

import re
from functools import lru_cache

_PLAIN, _WEAK, _STRONG = range(3)

# Lower-case text that holds none of these holds no secret.
HINT = (
    r"pass|pwd|secret|token|key|auth|credential|cookie|signature|bearer |basic |://|eyj|akia|asia|aiza"
    r"|gh[pousr]_|github_pat_|gl[a-z]{2,3}-|xox|xapp-|sk[-_]|rk_|whsec_|ya29|gocspx|npm_|pypi-|hf_"
)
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
        return looks_random(string) and not _is_identifier(name, string)
    return not ("pwd" in name.lower() and compiled(_PATH).match(string))


def flag_name(argument: object) -> str:
    """The name that a command-line argument gives to the next one: itself if it is a flag, else empty."""
    if type(argument) is str and argument.startswith("-") and compiled(r"--?[\w-]{3,60}").fullmatch(argument):
        return argument
    return ""


@lru_cache(maxsize=None)  # noqa: UP033
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def _strength(name: str) -> int:
    """How surely a name holds a secret: not at all, only if the value looks random, or always."""
    return _expression_strength(name[-200:])


@lru_cache(maxsize=4096)
def _expression_strength(expression: str) -> int:
    if not compiled(HINT).search(expression.lower()):
        return _PLAIN
    if compiled(r"--?token").fullmatch(expression):
        return _STRONG
    # In `secret.name` and `secret["name"]` the value is the name; in `secret.strip()` it is the secret.
    member = compiled(r"(?:\.(\w+)|\[['\"]([^'\"]+)['\"]\])$").search(expression)
    names = [member[1] or member[2]] if member else compiled(r"[\w-]+").findall(expression)
    return max(map(_name_strength, names), default=_PLAIN)


def _name_strength(name: str) -> int:
    words = "_" + "_".join(compiled(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+").findall(name)).lower()
    if words.startswith(("_is_", "_has_", "_no_", "_use_", "_ask_", "_public_")):
        return _PLAIN
    if compiled(_STRONG_NAME).search(words):
        return _STRONG
    return _WEAK if compiled(_WEAK_NAME).search(words) else _PLAIN


def looks_random(string: str) -> bool:
    sample = string[:200]
    if len(sample) < 16 or not compiled(r"[\w+/=.~:%…-]+").fullmatch(sample):
        return False
    # Random text changes between digits, capitals and small letters far more often than words do.
    runs = "_".join(compiled(r"[A-Za-z0-9]{12,}").findall(compiled(r"[+/]").sub("", sample)))
    pieces = compiled(r"[A-Z]?[a-z]+|[A-Z]+|\d+").findall(runs)
    longest_mean = 3.7 if compiled(r"\d[A-Za-z]+\d").search(runs) else 2.5
    return bool(pieces) and len(runs) / len(pieces) <= longest_mean


def _is_identifier(name: str, string: str) -> bool:
    """Whether random-looking text is a path, a UUID, a git hash, or a digest that serves as a key."""
    if compiled(_PATH).match(string) or compiled(r"(?i)[0-9a-f]{40}|[0-9a-f]{8}-[0-9a-f-]{27}").fullmatch(
        string
    ):
        return True
    return name.rstrip("'\"]").endswith(("key", "Key")) and bool(compiled(r"[0-9a-f]+").fullmatch(string))
