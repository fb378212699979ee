"""The waits and calls of .NET."""

from typing import ClassVar

from haltpoint.languages.rules.calls import CallRules
from haltpoint.languages.rules.waits import Wait, WaitRules


class Waits(WaitRules):
    functions: ClassVar = {Wait.CONDITION: r"Monitor\.Wait", Wait.LOCK: r"Monitor\.Enter"}


class Calls(CallRules):
    can_stop_on_raise = True
