"""Which faults there are, by name, and the seeded choice among them."""

import itertools
import random
from dataclasses import astuple, dataclass

from .subjects import SUBJECTS, Subject

MODES = ("launched", "attached")
STATES = ("starting", "stopped", "running", "mid-call", "ending")
HARMS = ("kill", "freeze", "garble")
VICTIMS = ("adapter", "program", "client", "server")


@dataclass(frozen=True)
class Case:
    adapter: str
    mode: str
    state: str
    harm: str
    victim: str

    @property
    def name(self) -> str:
        return "/".join(astuple(self))

    @property
    def subject(self) -> Subject:
        return SUBJECTS[self.adapter]

    @property
    def ends_server(self) -> bool:
        return self.harm == "kill" and self.victim in ("client", "server")

    @property
    def is_beyond_reach(self) -> bool:
        """A native debugger that is killed leaves its breakpoints in the program's code."""
        is_native = bool(self.subject.compiler)
        return is_native and (self.mode, self.harm, self.victim) == ("attached", "kill", "adapter")

    @property
    def exists(self) -> bool:
        if self.subject.records:
            # The program runs first and alone; the bridge comes once it has ended.
            needs_bridge = self.victim == "adapter" or (self.harm, self.victim) == ("garble", "server")
            if self.victim == "program":
                return self.mode == "launched" and self.state in ("starting", "running")
            return self.mode == "launched" and not (needs_bridge and self.state == "running")
        # An adapter in the program cannot be frozen apart from it.
        return bool(self.subject.command) or (self.harm, self.victim) != ("freeze", "adapter")


def every_case() -> list[Case]:
    cases = itertools.starmap(Case, itertools.product(SUBJECTS, MODES, STATES, HARMS, VICTIMS))
    return [case for case in cases if case.exists]


def chosen(seed: int, count: int) -> list[Case]:
    """Every combination of adapter, state, harm and victim in one mode; then in the other, up to `count`."""
    cases = every_case()
    random.Random(seed).shuffle(cases)
    first = {(case.adapter, case.state, case.harm, case.victim): case for case in cases}
    return list(dict.fromkeys([*first.values(), *cases]))[: max(count, len(first))]
