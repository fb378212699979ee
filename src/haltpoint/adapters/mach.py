"""Mach exceptions: on macOS a debugger gets a fault before it is a signal, and cannot pass it on."""

import re

AS_SIGNALS = (
    "settings set platform.plugin.darwin.ignored-exceptions EXC_BAD_ACCESS|EXC_BAD_INSTRUCTION|EXC_ARITHMETIC"
)
"""Has lldb stop on the signal instead, which the program's handlers then get. Not every stub obeys."""
EXCEPTION = re.compile(r"(EXC_[A-Z_]+) ?(?:\((.*)\))?")
_FAULTS = ("EXC_BAD_ACCESS", "EXC_BAD_INSTRUCTION", "EXC_ARITHMETIC")


def is_stuck(description: str, pc: str | None) -> bool:
    """Whether resuming from this exception only raises it again.

    A trap's subcode is its address on ARM64. One that is meant for a debugger has been stepped over.
    """
    trap = re.match(r"EXC_BREAKPOINT .*subcode=(0x[0-9a-f]+)", description)
    return bool(pc and int(pc, 0) == int(trap[1], 0)) if trap else description.startswith(_FAULTS)
