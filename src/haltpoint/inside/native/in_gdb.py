"""What gdb can do but does not offer over DAP."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import sys
from collections.abc import Callable
from typing import Any

import gdb

from .calls import answer, offer
from .digests import digest
from .gdb_values import member, split, summarise_values
from .throws import describe

_SETTINGS = (
    "set confirm off",
    "set pagination off",
    "set width 0",
    "set max-value-size 268435456",
    "set style enabled off",
    "set print thread-events off",
    "set print inferior-events off",
    "set print static-members off",
    "set debuginfod enabled off",
    "set unwind-on-signal on",
    "set unwindonsignal on",  # its name before gdb 15
    "set breakpoint pending on",
    "set backtrace limit 100000",
    "handle SIGPIPE SIGUSR1 SIGUSR2 SIGTERM SIGHUP SIGCONT nostop noprint pass",
    f"handle {' '.join(f'SIG{number}' for number in range(34, 65))} nostop noprint pass",
    "skip -gfi /usr/include/c++/*/*",
    "skip -gfi /usr/include/c++/*/bits/*",
)

last_stop: dict[str, Any] = {}
"""gdb's details of the last stop, with the keys of its machine interface."""
_watchpoints: list[Any] = []


class _Command(gdb.Command):  # type: ignore[misc]
    def invoke(self, argument: str, from_tty: bool) -> None:
        gdb.write(answer(argument) + "\n")


def run(command: str) -> str:
    """The output of one of gdb's commands."""
    return str(gdb.execute(command, to_string=True))


def write_register(name: str, value: int) -> None:
    """Sets a register of the newest frame. The name goes into a command, so it must be a known one."""
    gdb.newest_frame().select()
    with gdb.with_parameter("language", "c"):
        run(f"set var ${name} = {value:#x}")


def memory_expression(address: int, size: int) -> str:
    """Those bytes as a C expression, for a watchpoint."""
    kind = {1: "char", 2: "short", 4: "int", 8: "long long"}.get(size, f"char[{size}]")
    return f"{{{kind}}} {address:#x}"


def install() -> None:
    _Command("haltpoint", gdb.COMMAND_USER)
    for setting in _SETTINGS:
        with contextlib.suppress(gdb.error):
            run(setting)
    gdb.events.stop.connect(_remember_stop)
    gdb.events.new_objfile.connect(_load_library_printers)
    for amend in (summarise_values, _keep_references_across_calls, _notice_failed_moves):
        with contextlib.suppress(ImportError, AttributeError):  # They depend on gdb's internals.
            amend()


def _remember_stop(event: Any) -> None:
    last_stop.clear()
    last_stop.update(getattr(event, "details", {}))
    if last_stop.get("signal-name") == "SIGINT":
        run(f"handle SIGINT {'pass' if _is_programs_signal() else 'nopass'}")


def _is_programs_signal() -> bool:
    """gdb pauses a program with SIGINT, and so would withhold those that others send."""
    with contextlib.suppress(gdb.error):
        if gdb.selected_inferior().connection.type == "native":
            return int(gdb.parse_and_eval("$_siginfo")["_sifields"]["_kill"]["si_pid"]) != os.getpid()
    return False


def _load_library_printers(event: Any) -> None:
    """Loads libstdc++'s printers, which a gdb from another source than the compiler's does not find."""
    library = event.new_objfile
    if "libstdc++" in (library.filename or "") and not library.pretty_printers:
        sys.path += [folder for folder in glob.glob("/usr/share/gcc*/python") if folder not in sys.path]
        with contextlib.suppress(Exception):
            __import__("libstdcxx.v6.printers", fromlist=["*"]).register_libstdcxx_printers(library)


def _keep_references_across_calls() -> None:
    """Keeps the ids of frames and values valid across a function call, after which gdb would reuse them."""
    from gdb.dap import frames, scopes, varref

    is_calling = False

    def note_call(event: Any) -> None:
        nonlocal is_calling
        is_calling = isinstance(event, gdb.InferiorCallPreEvent)

    def unless_calling(forget: Callable[[Any], None]) -> Callable[[Any], None]:
        return lambda event: None if is_calling else forget(event)

    for forget in (frames._clear_frame_ids, scopes.clear_scopes, varref.clear_vars):
        gdb.events.cont.disconnect(forget)
        gdb.events.cont.connect(unless_calling(forget))
    gdb.events.inferior_call.connect(note_call)


def _notice_failed_moves() -> None:
    """Corrects gdb's DAP, which thinks that the program runs after a move has failed to start it."""
    from gdb.dap import events

    execute = events.exec_and_log

    def checked(*arguments: Any, **options: Any) -> Any:
        try:
            return execute(*arguments, **options)
        except Exception:  # as when a breakpoint cannot be inserted
            thread = gdb.selected_thread()
            events.inferior_running = bool(thread and thread.is_running())
            raise

    events.exec_and_log = checked


def _escaped(path: str) -> str:
    if "\n" in path:
        raise ValueError("gdb cannot take a path with a line break")
    return re.sub(r"[\s\\'\"]", r"\\\g<0>", path)


@offer
def load_program(path: str, rust_scripts: str | None) -> None:
    """Loads symbols before the launch does, so that breakpoints and conditions are checked when set."""
    if rust_scripts:
        sys.path.append(rust_scripts)
        gdb.execute(f"add-auto-load-safe-path {_escaped(rust_scripts)}")
        run(f"directory {_escaped(rust_scripts)}")
    run(f"file {_escaped(path)}")


@offer
def load_core(path: str, folder: str) -> int:
    """Opens a core, and gives the thread that took the signal. `folder` has its libraries and symbols."""
    debug_folders = os.pathsep.join([folder, str(gdb.parameter("debug-file-directory"))])
    gdb.set_parameter("debug-file-directory", debug_folders)
    gdb.set_parameter("solib-search-path", os.path.join(folder, "images"))
    if program := gdb.current_progspace().filename:
        load_program(program, None)  # Its separate symbols can be found only now.
    is_quoted = int(gdb.VERSION.partition(".")[0]) >= 16
    run(f"core-file {_escaped(path) if is_quoted else path}")
    with contextlib.suppress(ImportError):
        from gdb.dap import events

        events.inferior_running = False  # gdb 16 takes the core's new threads for a running program.
    return int(gdb.selected_thread().global_num)


@offer
def signal() -> dict[str, Any] | None:
    """The signal behind the last stop."""
    if "signal-name" not in last_stop:
        return None
    meaning = last_stop.get("signal-meaning", "")
    if last_stop["signal-name"] in ("SIGSEGV", "SIGBUS"):
        with contextlib.suppress(gdb.error):
            address = int(gdb.parse_and_eval("$_siginfo")["_sifields"]["_sigfault"]["si_addr"])
            meaning += f" (fault address: {address:#x})"
    return {"exceptionId": last_stop["signal-name"], "description": meaning}


@offer
def thrown() -> dict[str, str]:
    """The C++ exception that is being thrown."""

    def word(address: int, index: int) -> int:
        return int(gdb.Value(address).cast(gdb.lookup_type("void").pointer().pointer())[index])

    def text(address: int) -> str:
        return str(gdb.Value(address).cast(gdb.lookup_type("char").pointer()).string(errors="replace"))

    def symbol(address: int) -> str:
        return run(f"info symbol {address:#x}").partition(" in section ")[0]

    for names in (("$_probe_arg0", "$_probe_arg1"), ("$rdi", "$rsi"), ("$x0", "$x1")):
        with contextlib.suppress(gdb.error):
            value, kind = (int(gdb.parse_and_eval(name)) for name in names)
            return describe(value, kind, word, text, symbol)
    return {"exceptionId": "C++ exception", "description": "thrown"}


@offer
def digest_locals(names: list[str]) -> dict[str, tuple[str, bool]]:
    found = {}
    with gdb.with_parameter("may-call-functions", False):
        for name in names:
            with contextlib.suppress(gdb.error, ValueError):
                found[name] = digest(gdb.selected_frame().read_var(name), split)
    return found


@offer
def whole_paths(name: str) -> list[str]:
    """The Rust functions whose paths end with `name`, those in the user's files first."""
    found = gdb.execute_mi("-symbol-info-functions", "--name", f"::{name}$")["symbols"].get("debug", ())
    own = [file for file in found if os.path.isfile(file["fullname"]) and ".cargo" not in file["fullname"]]
    return sorted({each["name"] for file in own or found for each in file["symbols"]})


@offer
def locate(name: str, holder: int | None) -> list[int]:
    """The address and size of an expression's value, or of a member of the DAP variable `holder`."""
    value = member(holder, name) if holder else gdb.parse_and_eval(name)
    if value.address is None:
        raise ValueError("it is not in memory")
    return [int(value.address), value.type.sizeof]


@offer
def watch(wanted: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Replaces the watchpoints."""
    if not all(re.fullmatch(r"[0-9a-f]+/[0-9a-f]+", each["dataId"]) for each in wanted):
        raise ValueError("that is no data_id. Get one from data_breakpoint_info, or pass watch_name.")
    while _watchpoints:
        with contextlib.suppress(RuntimeError):
            _watchpoints.pop().delete()
    answers = []
    for each in wanted:
        address, size = (int(part, 16) for part in each["dataId"].split("/"))
        kind = {"read": gdb.WP_READ, "readWrite": gdb.WP_ACCESS}.get(each.get("accessType", ""), gdb.WP_WRITE)
        with gdb.with_parameter("language", "c"):
            made = gdb.Breakpoint(memory_expression(address, size), gdb.BP_WATCHPOINT, kind)
        _watchpoints.append(made)
        made.condition = each.get("condition")
        answers.append({"id": made.number, "verified": True})
    return answers


@offer
def last_change() -> dict[str, Any]:
    """The watchpoint behind the last stop, and its values."""
    point: dict[str, Any] = next(
        (last_stop[key] for key in ("wpt", "hw-rwpt", "hw-awpt") if key in last_stop), {}
    )
    return {"id": int(point.get("number", -1)), **last_stop.get("value", {})}


@offer
def move_to_line(line: int) -> None:
    frame = gdb.newest_frame()
    table = frame.find_sal().symtab
    block = frame.block()
    while block.function is None:
        block = block.superblock
    entries = table.linetable().line(line) or ()
    address = min((entry.pc for entry in entries if block.start <= entry.pc < block.end), default=None)
    if address is None:
        raise ValueError(f"line {line} has no code in this function")
    write_register("pc", address)
