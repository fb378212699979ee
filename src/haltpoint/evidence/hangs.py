"""The verdict on a program that has not ended, from what its threads and tasks wait for, in any language."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import field

from haltpoint.core.data import dataclass
from haltpoint.core.target import Launch, Target
from haltpoint.evidence import progress
from haltpoint.evidence.findings import SLOW, Finding, Kind
from haltpoint.evidence.results import Frame, Stack
from haltpoint.languages.rules.waits import FOR_A_THREAD, Wait

MAX_GROUPS = 6


@dataclass(eq=False, kw_only=True)
class Waiter:
    """A thread or a task."""

    name: str
    wait: Wait | None
    """None if it runs."""
    place: object = None
    """Equal for those that wait alike."""
    read_frames: Callable[[bool], Awaitable[list[Frame]]]
    """Gives its stack: in full for True, else in brief."""
    is_users: bool = True
    """It runs some of the user's code."""
    statement: str | None = None
    """The code that it waits in, where that says more than `wait`."""
    call: str | None = None
    """The library's function that it waits in."""
    needs_thread: bool = False
    """It is certain that only another thread can end its wait."""
    lock: str | None = None
    holds: list[str] = field(default_factory=list)
    awaits: "Waiter | None" = None
    """The holder of its lock, or the one whose end it waits for."""
    ended_holder: str | None = None
    """Set if the lock's holder has ended: to its name, or empty if that is not known."""
    held_since: str | None = None
    reentry: str | None = None
    """If it holds its lock itself: the finalizer or handler through which it came back in."""
    loop: Stack | None = None
    """Set if sampling has shown it to be busy: what it does, and where."""
    sampled: Sequence[progress.SampledFrame] = ()
    """Its frames that are in loops, the outermost first."""
    more: int = 0
    """How many others wait alike, and are not listed."""

    @property
    def summary(self) -> str:
        holds = f"holds {', '.join(dict.fromkeys(self.holds))} and " if self.holds else ""
        return (
            f"{self.name} {holds}{self._doing()}"
            if self.awaits is not self
            else f"{self.name} {self._doing()}"
        )

    def _doing(self) -> str:
        if self.lock:
            return f"waits for {self.lock}{self._holder()}"
        if self.awaits:
            return f"waits for {self.awaits.name} to end"
        if self.wait is None or self.wait is Wait.INPUT:
            return "reads its standard input" if self.wait else "runs"
        if self.statement:
            return f"waits in {self.statement}" + (f" ({self.call})" if self.call else "")
        return f"waits for {self.wait.value}" + (
            f", in {self.call}" if self.call and self.wait not in FOR_A_THREAD else ""
        )

    def _holder(self) -> str:
        since = f" since {self.held_since}" if self.held_since else ""
        if self.awaits:
            through = f"; it came back in through {self.reentry}" if self.reentry else ""
            return (
                f", which it holds itself{since}{through}"
                if self.awaits is self
                else f", held by {self.awaits.name}{since}"
            )
        if self.ended_holder:
            return f", held by {self.ended_holder}{since}, which has ended"
        return (
            ", whose holder is not known"
            if self.ended_holder is None
            else ", whose holder ended without releasing it"
        )


async def explain(
    waiters: Sequence[Waiter], note: Callable[[str], None], is_deadlock: bool = False
) -> Finding:
    """A deadlock, else a busy loop or slow work, else the wait that says most. Other waits are related.

    `is_deadlock` says that the runtime itself has found one.
    """
    if not waiters:
        return unexamined("no thread has a stack that can be read")
    waiting = [each for each in waiters if not each.loop]
    cycle = _cycle(waiting) or [each for each in waiting if each.ended_holder is not None][:MAX_GROUPS]
    # One that is stuck says more than one that gets on.
    moving = {each: progress.moving_value(each.sampled) for each in waiters if each.sampled}
    busy = min((each for each in waiters if each.loop), key=lambda each: bool(moving.get(each)), default=None)
    if not cycle and busy and busy.loop:
        others = await stacks_of([each for each in waiting if each.is_users], (), note, leads=False)
        return _slow_if(moving.get(busy), Finding("busy loop", busy.loop.title, busy.loop.frames, others))
    is_deadlock = bool(cycle) or is_deadlock or all(each.needs_thread for each in waiting)
    leader, *rest = _most_important_first(waiting, cycle, is_deadlock)
    unnamed, cycle = len(cycle) - MAX_GROUPS, cycle[:MAX_GROUPS]
    first, *others = await stacks_of(
        [leader, *(each for each in rest if each.is_users or each in cycle or not leader.is_users)],
        cycle,
        note,
        leads=True,
    )
    in_title = [first, *others][: len(cycle) or (3 if is_deadlock else 1)]
    title = "; ".join(each.title for each in in_title)
    title += f"; and {unnamed} more in the cycle" if unnamed > 0 else ""
    for stack, waiter in zip(in_title, cycle, strict=False):
        stack.title = waiter.name  # The verdict has the rest.
    if is_deadlock and not cycle and len(waiters) == 1:
        title += ", and there is no other to wake it"
    if leader.wait is None and not (is_deadlock or leader.lock or leader.awaits):
        return unexamined(f"{leader.name} was running when time ran out", first.frames)
    kind: Kind = (
        "deadlock" if is_deadlock else "waiting for input" if leader.wait is Wait.INPUT else "blocked"
    )
    return _slow_if(
        moving.get(leader) if kind == "blocked" else None, Finding(kind, title, first.frames, others)
    )


def involved(waiters: Sequence[Waiter]) -> list[Waiter]:
    """Those that run the user's code, and those that they wait for. All, if none runs any."""
    kept: set[Waiter] = set()
    for start in (each for each in waiters if each.is_users):
        following: Waiter | None = start
        while following and following not in kept:
            kept.add(following)
            following = following.awaits
    return [each for each in waiters if each in kept or not kept]


def _slow_if(moved: str | None, finding: Finding) -> Finding:
    if moved:
        finding.kind, finding.title = "unfinished", f"{SLOW} ({moved}): {finding.title}"
    return finding


def unexamined(why: str, frames: Sequence[Frame] = ()) -> Finding:
    return Finding("unfinished", f"{why}, so whether it hangs is not known", list(frames))


def input_advice(target: Target) -> str:
    """What follows the title of a wait for input."""
    return "; pass stdin" if isinstance(target, Launch) else ""


def _cycle(waiters: Sequence[Waiter]) -> list[Waiter]:
    walks: dict[Waiter, Waiter] = {}
    for start in waiters:
        path: list[Waiter] = []
        following: Waiter | None = start
        while following and following not in walks:
            walks[following] = start
            path.append(following)
            following = following.awaits
        if path and following and walks[following] is start:
            return path[path.index(following) :]
    return []


def _most_important_first(waiters: Sequence[Waiter], cycle: list[Waiter], is_deadlock: bool) -> list[Waiter]:
    """A wait for another thread says less than that thread's own wait."""
    main, order = waiters[0], {each: index for index, each in enumerate(cycle)}

    def rank(each: Waiter) -> tuple[int, ...]:
        is_bystander = each.wait is Wait.SLEEP and main.wait in FOR_A_THREAD and main.awaits is not each
        return (
            order.get(each, len(cycle)),
            not each.is_users,
            each.wait in (Wait.JOIN, Wait.GROUP),
            is_bystander,
            each.needs_thread and not is_deadlock,
            each.wait not in (Wait.LOCK, Wait.READ),
            main.awaits is not each or main.wait is not Wait.JOIN,
        )

    return sorted(waiters, key=rank)


async def stacks_of(
    waiters: Sequence[Waiter], apart: Sequence[Waiter], note: Callable[[str], None], leads: bool
) -> list[Stack]:
    """One stack for each place, and for each of `apart`. With `leads`, the first is given in full."""
    groups: dict[object, list[Waiter]] = {}
    for each in waiters:
        groups.setdefault(each if each in apart else each.place, []).append(each)
    stacks: list[Stack] = []
    for first, *alike in list(groups.values())[: max(MAX_GROUPS, len(apart))]:
        more = len(alike) + sum(each.more for each in (first, *alike))
        title = first.summary + (f" (and {more} more like it)" if more else "")
        stacks.append(Stack(title, await first.read_frames(leads and not stacks)))
    if len(groups) > len(stacks):
        note(f"Threads at {len(groups) - len(stacks)} more places are left out.")
    return stacks
