"""Samples the stacks and the size of one Linux process, from outside it."""

import bisect
import contextlib
import mmap
import os
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from haltpoint.languages.c.profiler.stopping import Processor, stopped
from haltpoint.languages.c.profiler.unwinding import Tables

_DEEPEST, _STACK_BYTES, _MOST_STACKS, _MOST_SIZES = 400, 1 << 18, 20_000, 200
_USER_TIME, _FEW_TURNS, _GLANCES = 11, 3, 10
_WHOLE_WRITE = 4096  # A pipe takes this much at once, or nothing.
_ADDRESS = (1 << 48) - 1  # ARM signs return addresses in the bits above.


class Address(NamedTuple):
    module: str
    offset: int


Stack = tuple[Address, ...]
"""The innermost first. A caller's address is within its call instruction."""


class _Walk(NamedTuple):
    stack: Stack
    is_whole: bool
    lacks: tuple[int, int, int] | None = None
    """The instruction, the stack pointer and the register that was not known there."""


@dataclass
class _Thread:
    worked: int
    """Its nanoseconds on a CPU that samples account for."""
    was_computing: bool = False
    asleep: tuple[list[str], _Walk] | None = None
    """Its scheduler's counts and its stack, when last seen asleep."""
    in_write: _Walk | None = None
    """Where a large write of its last had to wait for the reader."""
    turns: int = 0
    """How often it had been given a CPU, at the last look."""
    user_ticks: int = 0
    """Its time outside the kernel, at the last look."""


def read(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return os.fsdecode(file.readall())


class Sampled:
    """One executable in one process."""

    def __init__(self, process_id: int, program: str, processor: Processor, is_new: bool) -> None:
        self.process_id, self.program, self._processor, self._is_new = process_id, program, processor, is_new
        self.began = self.latest = time.monotonic()
        self.seconds: dict[tuple[Stack, bool, str], float] = defaultdict(float)
        """By stack, whether it waited, and thread."""
        self.samples = self.cut_short = self.refused = self.cut_writes = self.peak = 0
        self.sizes: list[tuple[float, int]] = []
        self._size_gap = 0.0
        self._folder = f"/proc/{process_id}"
        self._threads: dict[int, _Thread] = {}
        self._maps: list[tuple[int, int, int, str]] = []
        self._maps_read = 0.0
        self._tables: dict[str, Tables] = {}
        self._registers: dict[tuple[int, int, int], int] = {}

    def measure(self) -> None:
        """Notes its resident size, less the files that it has mapped."""
        _, resident, shared = map(int, read(f"{self._folder}/statm").split()[:3])
        self.latest, size = time.monotonic(), (resident - shared) * mmap.PAGESIZE
        self.peak, now = max(self.peak, size), self.latest - self.began
        if size and (not self.sizes or now - self.sizes[-1][0] >= self._size_gap):
            self.sizes.append((now, size))
        if len(self.sizes) > _MOST_SIZES:
            self.sizes, self._size_gap = self.sizes[::2], 2 * now / _MOST_SIZES

    def sample(self) -> None:
        now = time.monotonic()
        gap, self.latest = now - self.latest, now
        known, self._threads = self._threads, {}
        for number in map(int, os.listdir(f"{self._folder}/task")):
            try:
                counts = read(f"{self._folder}/task/{number}/schedstat").split()
                is_earlier = not (known or self._is_new)
                thread = known.get(number) or _Thread(int(counts[0]) if is_earlier else 0)
                self._threads[number] = thread
                self._sample(number, thread, counts, gap)
            except PermissionError:
                self.refused += 1
            except (OSError, ValueError, IndexError):
                pass  # The thread has ended.

    def _sample(self, number: int, thread: _Thread, counts: list[str], gap: float) -> None:
        folder = f"{self._folder}/task/{number}"
        name, _, rest = read(f"{folder}/stat").partition("(")[2].rpartition(") ")
        if rest[0] in "ZX":
            return
        ticks, thread.user_ticks = thread.user_ticks, int(rest.split()[_USER_TIME])
        turns, thread.turns = thread.turns, int(counts[2])
        if rest[0] == "R" and not thread.in_write and thread.turns - turns > _FEW_TURNS:
            self._look_for_write(number)
        if rest[0] == "R" and thread.in_write and thread.user_ticks == ticks:
            # It has not been seen to leave the kernel, and a stop would end the write early.
            walk, is_waiting = thread.in_write, False
        elif rest[0] == "R":
            walk, is_waiting = self._stop_and_walk(number)
        elif thread.asleep and thread.asleep[0] == counts:
            walk, is_waiting = thread.asleep[1], True
        elif asleep := self._walk_asleep(number, rest[0] == "S"):
            walk, is_waiting, thread.asleep = asleep, True, (counts, asleep)
        else:
            return
        if not is_waiting and (worked := int(counts[0])):
            # On a busy machine, a thread that works in short bursts is mostly seen waiting for a CPU.
            gap = gap if thread.was_computing else min(gap, (worked - thread.worked) / 1e9)
            thread.worked = worked
        thread.was_computing = not is_waiting
        key = walk.stack, is_waiting, "main" if number == self.process_id else name
        if key not in self.seconds and len(self.seconds) > _MOST_STACKS:
            key = walk.stack[:4] if len(self.seconds) < 2 * _MOST_STACKS else (), *key[1:]
        self.seconds[key] += gap
        self.samples += 1
        self.cut_short += not walk.is_whole or key[0] != walk.stack

    def _look_for_write(self, number: int) -> None:
        """A thread that feeds a pipe sleeps often and briefly, and only then shows its system call."""
        for _ in range(_GLANCES):
            words = read(f"{self._folder}/task/{number}/syscall").split()
            if len(words) > 3 and int(words[0]) in self._processor.transfers:
                pointer, counter = int(words[-2], 16), int(words[-1], 16)
                walk = self._walk(counter, {self._processor.stack: pointer}, self._memory(number, pointer))
                self._note_write(number, words, walk)
            if len(words) > 3:
                return

    def _note_write(self, number: int, words: list[str], walk: _Walk) -> None:
        is_small = int(words[0]) == self._processor.transfers[0] and int(words[3], 16) <= _WHOLE_WRITE
        self._threads[number].in_write = None if is_small else walk

    def _stop_and_walk(self, number: int, lacks: tuple[int, int, int] | None = None) -> tuple[_Walk, bool]:
        with stopped(number, self._processor) as held:
            memory = self._memory(number, held.registers[self._processor.stack])
        walk = self._walk(held.counter, held.registers, memory, lacks)
        self.cut_writes += held.has_cut_write
        self._threads[number].in_write = walk if held.has_cut_write else None
        return walk, held.was_waiting

    def _walk_asleep(self, number: int, can_stop: bool) -> _Walk | None:
        """The kernel shows two registers of a sleeping thread. It is stopped only to learn another, once."""
        path = f"{self._folder}/task/{number}/syscall"
        if len(words := read(path).split()) < 3:
            return None
        pointer, counter = int(words[-2], 16), int(words[-1], 16)
        memory = self._memory(number, pointer)
        walk = self._walk(counter, {self._processor.stack: pointer}, memory)
        if read(path).split() != words:
            return None
        if int(words[0]) in self._processor.transfers:
            self._note_write(number, words, walk)
        elif walk.lacks and can_stop:
            whole, _ = self._stop_and_walk(number, walk.lacks)
            return whole if whole.stack[:1] == walk.stack[:1] else None
        return walk

    def _memory(self, number: int, start: int, size: int = _STACK_BYTES) -> bytes:
        with open(f"{self._folder}/task/{number}/mem", "rb", buffering=0) as file:
            file.seek(start)
            return file.read(size)

    def _walk(
        self,
        counter: int,
        registers: dict[int, int],
        memory: bytes,
        learn: tuple[int, int, int] | None = None,
    ) -> _Walk:
        pointer, found = self._processor.stack, list[Address]()
        base = registers[pointer]
        while len(found) < _DEEPEST and (address := self._locate(counter - bool(found))):
            found.append(address)
            rule = self._tables[address.module].rule(address.offset)
            if rule is None and len(found) == 1 and pointer == 7:
                # A stub that jumps to a shared library has x86's return address on top.
                counter, registers[pointer] = int.from_bytes(memory[:8], "little"), base + 8
                continue
            if rule is None or rule.is_outermost:
                return _Walk(tuple(found), rule is not None)
            place = counter, registers[pointer], rule.register
            value = registers.get(rule.register, self._registers.get(place))
            if value is None:
                return _Walk(tuple(found), False, place)
            if place == learn and len(self._registers) < _MOST_STACKS:
                self._registers[place] = value
            top = registers[pointer] = value + rule.offset
            if not base <= top <= base + len(memory):
                break
            for register, offset in rule.saved.items():
                if (at := top + offset - base) >= 0:  # Below that, it has been restored.
                    registers[register] = int.from_bytes(memory[at : at + 8], "little")
            counter = registers.get(rule.link, 0) & _ADDRESS
        return _Walk(tuple(found), False)

    def _locate(self, counter: int) -> Address | None:
        index = bisect.bisect(self._maps, (counter + 1,)) - 1
        if index < 0 or counter >= self._maps[index][1]:
            if self._maps_read == self.latest:
                return None
            self._read_maps()
            return self._locate(counter)
        start, end, offset, module = self._maps[index]
        if module not in self._tables:
            self._tables[module] = self._read_tables(module, start, end)
        return Address(module, self._tables[module].address_of(counter - start + offset))

    def _read_maps(self) -> None:
        rows = [line.split(maxsplit=5) for line in read(f"{self._folder}/maps").splitlines()]
        self._maps_read = self.latest
        self._maps = [
            (int(span.split("-")[0], 16), int(span.split("-")[1], 16), int(offset, 16), "".join(name))
            for span, access, offset, _, _, *name in rows
            if "x" in access
        ] or self._maps

    def _read_tables(self, module: str, start: int, end: int) -> Tables:
        with contextlib.suppress(OSError, ValueError):
            if module == "[vdso]":
                return Tables(self._memory(self.process_id, start, end - start))
            with (
                open(module, "rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image,
                memoryview(image) as view,
            ):
                return Tables(view)
        return Tables(b"")
