"""Keeps secrets out of log messages, in which a debugger prints a value without its name."""

import re

from haltpoint.core.conditions import message_parts
from haltpoint.inside import masking, remembered

_VALUE = r"""(?:0x[0-9a-f]+ )?+b?['"]?([\w+/=.~:%-]{16,})"""


def names_a_secret(message: str) -> bool:
    """Whether one of its expressions is a secret whatever its value, so that we must write it ourselves."""
    return any(masking.always_holds_secret(expression) for _, expression in message_parts(message))


def expect(message: str) -> None:
    """Has the output masked where the message puts a value like `{token}`, if that looks random."""
    secrets = remembered.current()
    for index, (text, expression) in enumerate(message_parts(message)):
        if secrets is not None and masking.may_hold_secret(expression):
            before = re.escape(text[-40:]) or ("" if index else "(?m)^")
            secrets.expected[before + _VALUE] = expression
