"""What a JVM's threads wait for and who holds it, whether a debugger or a thread dump has listed them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from haltpoint.core.frames import StackFrame
from haltpoint.languages.rules.waits import FOR_A_THREAD, ThreadState, Wait
from haltpoint.languages.syntax.outline import Outline
from haltpoint.languages.syntax.tree import Node

_TOP_FRAMES, _NAME_CHARS = 12, 60
_PARKED = r"\b(Unsafe\.park|VirtualThread\.park\w*|LockSupport\.park\w*)$"
_INNERMOST = {
    Wait.SLEEP: r"Thread\.sleep\w*$",
    Wait.CONNECTION: r"\b(Net|\w*Socket\w*)\.(socket)?([aA]ccept|[cC]onnect)0?$",
    Wait.CHILD: r"\bProcess(Handle)?Impl\.waitFor\w*$",
    Wait.READ: r"\b(FileInputStream|\w+Dispatcher\w*|SocketInputStream)\.(socket)?[rR]ead\w*$",
    Wait.WRITE: r"\b(FileOutputStream|\w+Dispatcher\w*|SocketOutputStream)\.(socket)?[wW]rite\w*$",
    Wait.EVENT: r"\b(EPoll\.wait|KQueue\.poll|WEPoll\.wait|Net\.poll\w*|\w+\.poll0?|\w+\.receive0)$",
}
"""The JDK's methods that block, as the top of a stack."""
_THROUGH = {
    Wait.SLEEP: r"Thread\.sleep\w*$",
    Wait.CONNECTION: r"\b(NioSocket|ServerSocketChannel|SocketChannel)Impl\.(accept|connect)$",
    Wait.READ: r"\b(NioSocket|SocketChannel)Impl\.(impl)?[rR]ead$",
    Wait.WRITE: r"\b(NioSocket|SocketChannel)Impl\.(impl)?[wW]rite$",
    Wait.CHILD: r"\bProcessImpl\.waitFor$",
    Wait.EVENT: r"\bPoller\.poll$",
}
"""Those that say what a parked or polling thread is after."""
_LOCKING = r"Lock(\$Sync)?\.(lock|lockInterruptibly|acquireRead|acquireWrite)$"
_IDLE_WORKER = r"\b(ThreadPoolExecutor\.getTask|ForkJoinPool\.awaitWork)$"
_SCOPES = ("lambda_expression", "method_declaration", "constructor_declaration", "class_body")


@dataclass(kw_only=True)
class JvmThread:
    id: int
    stack: Sequence[StackFrame]
    is_waiting: bool = False
    """It is parked, or in `Object.wait`."""
    is_timed: bool = False
    is_blocked: bool = False
    """It waits to enter a monitor."""
    awaits_class: bool = False
    """What blocks it is a class that another thread is initialising."""
    is_system: bool = False
    """The JVM keeps it for itself."""
    lock: str | None = None
    """Words for the object that it waits for."""
    owner: int | None = None
    has_ended_owner: bool = False
    entered: int = 0
    """How many monitors its top frame holds."""


def states(
    threads: Sequence[JvmThread], outline: Callable[[str], Outline], has_all: bool
) -> dict[int, ThreadState]:
    """`has_all` says that the JVM has no threads besides these."""
    waits = {each.id: _wait(each) for each in threads}
    # A timer or a socket may start code that ends any other wait.
    may_wake = not has_all or any(
        waits[each.id] not in FOR_A_THREAD and not (each.is_system or _is_idle(each)) for each in threads
    )
    found = {}
    for each in threads:
        wait = waits[each.id]
        state = ThreadState(wait, needs_thread=wait in FOR_A_THREAD and not may_wake)
        if wait is Wait.LOCK:
            name, line = _lock_in_source(each, outline)
            name = name or each.lock or "a lock"
            state = state._replace(lock=name, line=line, has_ended_holder=each.has_ended_owner)
        is_owned = wait in (Wait.LOCK, Wait.JOIN) and not each.has_ended_owner
        found[each.id] = state._replace(awaits=each.owner if is_owned else None)
    return found


def lock_name(type_name: str) -> str:
    """Words for a lock that the source gives no name."""
    if type_name.endswith(".class"):
        return ".".join(type_name.split(".")[-2:])
    name = re.sub(r"\$\w*Sync$", "", type_name.rpartition(".")[2])
    return f"a {name}" if name.endswith("Lock") else f"the monitor of a{'n' * (name[:1] in 'AEIOU')} {name}"


def _is_in(thread: JvmThread, pattern: str, depth: int = _TOP_FRAMES) -> bool:
    return any(re.search(pattern, each.name) for each in thread.stack[:depth])


def _is_idle(thread: JvmThread) -> bool:
    """Whether it has no code to run, and only another thread can give it any."""
    is_scheduler = _is_in(thread, r"DelayedWorkQueue\.")
    return not thread.stack or (thread.is_waiting and _is_in(thread, _IDLE_WORKER) and not is_scheduler)


def _wait(thread: JvmThread) -> Wait | None:
    if thread.is_blocked:
        return Wait.LOCK
    wait = next((wait for wait, pattern in _INNERMOST.items() if _is_in(thread, pattern, 1)), None)
    if wait not in (None, Wait.EVENT) or not (wait or thread.is_waiting):
        return wait
    if wait := next((wait for wait, pattern in _THROUGH.items() if _is_in(thread, pattern)), wait):
        return wait
    if thread.is_timed:
        return Wait.TIMED
    if _is_in(thread, r"Thread\.join\w*$"):
        return Wait.JOIN
    return Wait.LOCK if _is_in(thread, _PARKED, 1) and _is_in(thread, _LOCKING, 9) else Wait.CONDITION


def _lock_in_source(thread: JvmThread, outline: Callable[[str], Outline]) -> tuple[str | None, int | None]:
    """What the source calls the lock that a thread waits for, and for a monitor the line that takes it."""
    if thread.is_blocked:
        file = thread.stack[0].file if thread.stack and not thread.awaits_class else None
        taken = _monitors_around(outline(file), thread.stack[0].line)[thread.entered :] if file else []
        if taken and (named := taken[0].child("parenthesized_expression")):
            return " ".join(named.text[1:-1].split())[:_NAME_CHARS], taken[0].first
        return None, None
    depth = max(
        (n for n, e in enumerate(thread.stack[:_TOP_FRAMES]) if re.search(_LOCKING, e.name)), default=0
    )
    for frame in thread.stack[depth + 1 : depth + 2]:
        if frame.file and len(locks := outline(frame.file).statement(frame.line).locks) == 1:
            return "".join(locks[0].path), None
    return None, None


def _monitors_around(code: Outline, line: int) -> list[Node]:
    """What takes the monitors that a line's own frame holds there, the outermost first.

    The interpreter reports a thread that waits to enter a block at that block's first statement.
    """
    nodes = list(code.lines(line).nodes)
    blocks = [each for each in nodes if each.type == "synchronized_statement"]
    scope = next((each for each in blocks[-1].lineage() if each.type in _SCOPES), None) if blocks else None
    if scope is None:
        return []
    nested = [each for each in blocks[-1].lineage() if each in blocks and each.start > scope.start][::-1]
    if any(each.start > scope.start and each not in nested for each in blocks):
        return []  # Two that follow each other on one line.
    modifiers = scope.child("modifiers")
    return [scope, *nested] if modifiers and modifiers.child("synchronized") else nested
