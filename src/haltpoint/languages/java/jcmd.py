"""Takes the thread dumps of a running JVM that has no debug agent."""

import contextlib
import dataclasses
import os
import re
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil

from haltpoint.adapters import jdk
from haltpoint.core.errors import AdapterFailed, AdapterMissing, NotSupported
from haltpoint.core.frames import StackFrame
from haltpoint.core.target import Attach
from haltpoint.languages.java import sources, thread_dump, waits
from haltpoint.languages.java.thread_dump import Call, Entry
from haltpoint.languages.rules.dumps import DumpedThread
from haltpoint.languages.syntax.outline import Outline
from haltpoint.process.run import run
from haltpoint.process.running import executable_of, is_frozen

_MAX_BYTES = 32 << 20
_OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
_QUICK_START = ("-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC")
_JDK = ("java.", "javax.", "jdk.", "sun.", "com.sun.")
_SYSTEM_THREADS = re.compile(
    r"Reference Handler|Finalizer|Common-Cleaner|Cleaner-\d+|VirtualThread-unblocker"
)
_WITH_AGENT = "Start it with -agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=5005, and attach."


class Jcmd:
    def __init__(self, target: Attach, outline: Callable[[str], Outline]) -> None:
        """Raises if asking the process for a dump could harm it."""
        assert target.process_id
        self._pid, self._outline = target.process_id, outline
        self.notes: list[str] = []
        _check(self._pid)
        self._jcmd = _find(self._pid, target)
        self._env = {name: text for name, text in os.environ.items() if name not in _OPTION_VARIABLES}
        places = [*filter(None, [target.program]), target.cwd, *places_of(self._pid)]
        self._folders = sources.source_paths(places)
        self._files: dict[tuple[str, str | None], str | None] = {}

    async def take(self, scratch: Path) -> list[DumpedThread]:
        printed = await self.ask("Thread.print", "-l")
        entries = thread_dump.read_text(printed)
        if not entries:
            raise AdapterFailed(f"jcmd listed no threads of process {self._pid}: {printed[:300].strip()}")
        if "JNI global ref" not in printed or " bytes left out]\n" in printed:
            raise AdapterFailed(f"The thread dump of process {self._pid} is cut short. {_WITH_AGENT}")
        owners = _owners(entries)
        has_virtual = any(each.carries or each.name.startswith("VirtualThread-") for each in entries)
        if has_virtual:
            listed = await self._with_virtual(scratch)
            used = {each.carries: each.cpu_seconds for each in entries if each.carries}
            entries = [each for each in entries if not each.carries]
            entries += [dataclasses.replace(e, cpu_seconds=used.get(e.id)) for e in listed if e.is_virtual]
            owners = _owners(listed) | owners
        has_sources = any(self._file(call) for each in entries for call in each.calls)
        if not has_sources:
            self._note("None of its source was found. Pass its project's folder as cwd.")
        threads = [
            _thread(each, self._stack(each, has_sources), owners.get(each.id), has_virtual)
            for each in entries
        ]
        has_all = not has_virtual or any(each.is_virtual for each in entries)
        states = waits.states(threads, self._outline, has_all)
        return [
            DumpedThread(
                e.id, e.name or f"thread {e.id}", thread.stack, states[e.id], e.cpu_seconds, e.system_id
            )
            for e, thread in zip(entries, threads, strict=True)
            if thread.stack and not thread.is_system
        ]

    async def ask(self, *command: str) -> str:
        argv = [str(self._jcmd), *_QUICK_START, str(self._pid), *command]
        done = await run(argv, env=self._env, max_bytes=_MAX_BYTES)
        if done.code:
            said = next(iter((done.stderr or done.stdout).strip().splitlines()), "")[:300]
            raise AdapterFailed(f"jcmd could not reach process {self._pid}: {said}. {_WITH_AGENT}")
        return done.stdout

    async def _with_virtual(self, scratch: Path) -> list[Entry]:
        """`Thread.print` leaves virtual threads out. The JVM itself writes this file."""
        file = scratch / "threads.json"
        file.unlink(missing_ok=True)
        await self.ask("Thread.dump_to_file", "-format=json", f'"{file}"')
        try:
            with open(file, encoding="utf-8", errors="replace") as opened:
                listed = thread_dump.read_json(opened.read(_MAX_BYTES))
        except (OSError, ValueError):
            self._note("Its virtual threads could not be listed.")
            return []
        if len(listed) >= thread_dump.MAX_THREADS:
            self._note(f"Only {len(listed)} of its threads were examined.")
        return listed

    def _note(self, text: str) -> None:
        self.notes += [] if text in self.notes else [text]

    def _stack(self, entry: Entry, has_sources: bool) -> list[StackFrame]:
        return [
            StackFrame(
                id=0,
                thread_id=entry.id,
                name=f"{call.owner}.{call.method}",
                file=self._file(call),
                source_name=call.file,
                line=call.line,
                is_subtle=not self._file(call) if has_sources else call.owner.startswith(_JDK),
            )
            for call in entry.calls
            if "$$Lambda" not in call.owner
        ]

    def _file(self, call: Call) -> str | None:
        key = (package := call.owner.rpartition(".")[0]), call.file
        if key not in self._files:
            paths = (each.joinpath(*package.split("."), call.file or "") for each in self._folders)
            loose = (each / (call.file or "") for each in self._folders)
            fitting = (e for e in (*paths, *loose) if os.path.isfile(e) and sources.package_of(e) == package)
            self._files[key] = next(map(str, fitting), None)
        return self._files[key]


def _thread(entry: Entry, stack: list[StackFrame], owner: int | None, has_virtual: bool) -> waits.JvmThread:
    top = [each.name for each in stack[:3]]
    # Before Java 25, a virtual thread's state is not listed.
    state = entry.state or ("WAITING" if any(".park" in each for each in top) else "")
    is_exclusive = bool(entry.wants and ".ReentrantLock$" in entry.wants.type)
    return waits.JvmThread(
        id=entry.id,
        stack=stack,
        is_waiting=state.endswith("WAITING"),
        is_timed=state == "TIMED_WAITING" or any(each.endswith("parkNanos") for each in top),
        is_blocked=state == "BLOCKED",
        is_system=bool(_SYSTEM_THREADS.fullmatch(entry.name))
        and all(e.owner.startswith(_JDK) for e in entry.calls),
        lock=_lock_name(entry.wants) if entry.wants else None,
        owner=owner,
        # No dump says which of these locks a virtual thread holds.
        has_ended_owner=is_exclusive and owner is None and not has_virtual,
        entered=entry.entered,
        awaits_class=bool(entry.wants and entry.wants.key.endswith(">")),
    )


def _lock_name(lock: thread_dump.Monitor) -> str:
    name = lock.type.rpartition(" for ")[2].rpartition(".")[2]
    if lock.key.endswith(".<clinit>"):
        return f"the initialisation of {name}"
    return f"{name}.class" if " for " in lock.type else waits.lock_name(name)


def _owners(entries: Sequence[Entry]) -> dict[int, int]:
    """The holder of what each thread waits for."""
    holders: dict[str, int] = {}
    # `Object.wait` releases a monitor that is still listed as locked, and may not say which.
    for each in sorted(
        entries, key=lambda each: not (each.calls and each.calls[0].owner == "java.lang.Object")
    ):
        released = (
            {each.wants.key}
            if each.wants and each.calls[:1] and each.calls[0].owner == "java.lang.Object"
            else set()
        )
        initialised = {f"{call.owner}.<clinit>" for call in each.calls if call.method == "<clinit>"}
        holders |= dict.fromkeys(each.holds - released | initialised, each.id)
    return {each.id: holders[each.wants.key] for each in entries if each.wants and each.wants.key in holders}


def _check(pid: int) -> None:
    """jcmd sends SIGQUIT, which ends a process with no handler, and makes a JVM that may not answer print."""
    if is_frozen(pid):
        raise NotSupported(f"Process {pid} is stopped by a signal, so it cannot list its threads. Resume it.")
    with contextlib.suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        options = [*process.cmdline(), *(process.environ().get(each, "") for each in _OPTION_VARIABLES)]
        if any("+DisableAttachMechanism" in each for each in options):
            raise NotSupported(f"Process {pid} runs with -XX:+DisableAttachMechanism. {_WITH_AGENT}")
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{pid}/status").read_text(encoding="utf-8", errors="replace")
            caught = re.search(r"SigCgt:\s*(\w+)", status)
            is_listening = os.path.exists(f"/proc/{pid}/root/tmp/.java_pid{pid}")
            if caught and not (int(caught[1], 16) >> (signal.SIGQUIT - 1) & 1 or is_listening):
                raise NotSupported(
                    f"Process {pid} does not handle SIGQUIT, so asking for its threads would end it. "
                    f"If it is still starting, try again. Otherwise: {_WITH_AGENT}"
                )


def _find(pid: int, target: Attach) -> Path:
    """The JVM's own jcmd, or else any."""
    own = [jdk.of_executable(executable)] if (executable := executable_of(pid)) else []
    for each in (*own, *jdk.installed(target.environment())):
        if os.path.isfile(each.tool("jcmd")):
            return each.tool("jcmd")
    raise AdapterMissing(f"A JVM's threads are listed by jcmd, which a JRE lacks. {jdk.HOW_TO_GET}")


def places_of(pid: int) -> list[Path]:
    """A process's folder, and the source file that it was started from."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        folder = Path(process.cwd())
        named = [folder / each for each in process.cmdline() if each.endswith(".java")]
        return [*filter(os.path.isfile, named), folder]
    return []
