"""LeakSanitizer: getting it into a program, and reading what it found."""

import asyncio
import contextlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from haltpoint.core import binaries, sanitizers
from haltpoint.core.profiles import Kept, Profile
from haltpoint.core.text import read_text
from haltpoint.languages.c.profiler.names import Names
from haltpoint.languages.c.profiler.stacks import Address, Stack, read
from haltpoint.process.hooks import library_to_preload
from haltpoint.process.run import run
from haltpoint.process.system import find_program

_OTHER_ALLOCATORS = (
    b"__tsan_init",
    b"__msan_init",
    b"_rjem_malloc",
    b"mi_malloc",
    b"libjemalloc",
    b"tcmalloc",
)
_CHECK_SIGNAL, _CHECK_SECONDS = 62, 3.0
_HOW = (
    "Build it with -g -fsanitize=leak and the system's allocator, linked dynamically, "
    "or for Rust with RUSTFLAGS=-Zsanitizer=leak on nightly."
)


async def library_for(program: Path) -> str | None:
    """What to preload, if the program needs one and can take it."""
    if sanitizers.checks_leaks(program) or not binaries.holds(program, b"/ld-linux"):
        return None
    if any(binaries.holds(program, sign) for sign in _OTHER_ALLOCATORS):
        return None
    compiler = find_program("gcc", "cc", "clang")
    found = (await run([str(compiler), "-print-file-name=liblsan.so"])).stdout.strip() if compiler else ""
    ours = await library_to_preload("leaks") if os.path.isabs(found) else None
    return f"{os.path.realpath(found)} {ours}" if ours else None


async def _ask(process_id: int) -> None:
    """Has a program that is about to be ended check for leaks, if it has `inside/native/leaks.c`."""
    with contextlib.suppress(OSError, TimeoutError):
        status, maps = read(f"/proc/{process_id}/status"), read(f"/proc/{process_id}/maps")
        caught = int(status.partition("SigCgt:")[2].split()[0], 16)
        if caught >> (_CHECK_SIGNAL - 1) & 1 and re.search(r"/leaks-\w+-\w+\.so", maps):
            os.kill(process_id, _CHECK_SIGNAL)
            async with asyncio.timeout(_CHECK_SECONDS):
                while "State:\tT" not in read(f"/proc/{process_id}/status"):  # Only its parent is told.
                    await asyncio.sleep(0.02)


def with_options(env: Mapping[str, str], folder: Path, library: str | None) -> dict[str, str]:
    """`log_threads` leaves a sign that the check ran. Only the slow unwinder does without frame pointers."""
    ours = f'detect_leaks=1:log_threads=1:symbolize=0:log_path="{folder / "leaks"}"'
    options = ["fast_unwind_on_malloc=0:malloc_context_size=24", env.get("LSAN_OPTIONS"), ours]
    changed = dict(env)
    if library:
        options.append("exitcode=0")  # The program's own exit code then stands.
        changed["LD_PRELOAD"] = " ".join(filter(None, (library, env.get("LD_PRELOAD"))))
    return {**changed, "LSAN_OPTIONS": ":".join(filter(None, options))}


async def add_to(profile: Profile, program: str, folder: Path, can_check: bool, is_running: bool) -> None:
    log = folder / f"leaks.{profile.process_id}"
    if is_running and profile.process_id:
        await _ask(profile.process_id)
    text = read_text(log) if log.exists() else ""
    reports = sanitizers.read_reports(text)
    profile.notes += [
        f"{each.tool} reported {each.problem}. Call diagnose for that."
        for each in reports
        if not each.is_leak
    ][:1]
    if "Processing thread" not in text or "LeakSanitizer has encountered a fatal error" in text:
        name = os.path.basename(program)
        why = (
            f"LeakSanitizer is not in {name}. {_HOW}"
            if not can_check
            else f"LeakSanitizer checks at a normal exit, and {name} "
            + ("was still running. Have it end by itself." if is_running else "ended without that check.")
        )
        profile.notes.append(f"Leaks were not checked. {why}")
        return
    leaks = [each for report in reports if report.is_leak for each in report.stacks if each.objects]
    stacks: list[Stack] = [
        tuple(
            Address(each.module, int(each.offset, 16)) for each in leak.frames if each.module and each.offset
        )
        for leak in leaks
    ]
    names = Names()
    await names.look_up(stack[1:] for stack in stacks)  # The first frame is the sanitizer's malloc.
    for leak, stack in zip(leaks, stacks, strict=True):
        holder = "other leaked memory" if leak.is_indirect else ""
        profile.kept.append(
            Kept(names.calls(stack[1:], program), leak.size, leak.objects, holder, is_lost=True)
        )
    whole, listed = sum(each.leaked[0] for each in reports if each.leaked), sum(e.size for e in leaks)
    found = f"{whole:,} bytes leaked" if leaks else "no leak"
    profile.notes += names.notes
    profile.notes.append(
        f"LeakSanitizer found {found}{f', of which {listed:,} have lines here' * (listed < whole)}. "
        "It sees only memory that is unreachable at the end."
    )
