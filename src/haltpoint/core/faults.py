"""Names and descriptions of exceptions and signals. The numbers are the debugged system's, not ours."""

from collections.abc import Sequence
from typing import Any

from haltpoint.core.data import dataclass

_WINDOWS = {
    0x40000015: ("STATUS_FATAL_APP_EXIT", "fatal app exit"),
    0x4000001F: ("STATUS_WX86_BREAKPOINT", "breakpoint"),
    0x80000001: ("EXCEPTION_GUARD_PAGE", "guard page violation"),
    0x80000002: ("EXCEPTION_DATATYPE_MISALIGNMENT", "misaligned data"),
    0x80000003: ("EXCEPTION_BREAKPOINT", "breakpoint"),
    0x80000004: ("EXCEPTION_SINGLE_STEP", "single step"),
    0xC0000005: ("EXCEPTION_ACCESS_VIOLATION", "access violation"),
    0xC0000006: ("EXCEPTION_IN_PAGE_ERROR", "paging error"),
    0xC0000008: ("EXCEPTION_INVALID_HANDLE", "invalid handle"),
    0xC000000D: ("STATUS_INVALID_PARAMETER", "invalid parameter"),
    0xC0000017: ("STATUS_NO_MEMORY", "out of memory"),
    0xC000001D: ("EXCEPTION_ILLEGAL_INSTRUCTION", "illegal instruction"),
    0xC0000025: ("EXCEPTION_NONCONTINUABLE_EXCEPTION", "exception that cannot be continued"),
    0xC0000026: ("EXCEPTION_INVALID_DISPOSITION", "invalid result from an exception handler"),
    0xC000008C: ("EXCEPTION_ARRAY_BOUNDS_EXCEEDED", "array bounds exceeded"),
    0xC000008D: ("EXCEPTION_FLT_DENORMAL_OPERAND", "denormal floating-point operand"),
    0xC000008E: ("EXCEPTION_FLT_DIVIDE_BY_ZERO", "floating-point division by zero"),
    0xC000008F: ("EXCEPTION_FLT_INEXACT_RESULT", "inexact floating-point result"),
    0xC0000090: ("EXCEPTION_FLT_INVALID_OPERATION", "invalid floating-point operation"),
    0xC0000091: ("EXCEPTION_FLT_OVERFLOW", "floating-point overflow"),
    0xC0000092: ("EXCEPTION_FLT_STACK_CHECK", "floating-point stack fault"),
    0xC0000093: ("EXCEPTION_FLT_UNDERFLOW", "floating-point underflow"),
    0xC0000094: ("EXCEPTION_INT_DIVIDE_BY_ZERO", "integer division by zero"),
    0xC0000095: ("EXCEPTION_INT_OVERFLOW", "integer overflow"),
    0xC0000096: ("EXCEPTION_PRIV_INSTRUCTION", "privileged instruction"),
    0xC00000FD: ("EXCEPTION_STACK_OVERFLOW", "stack overflow"),
    0xC0000135: ("STATUS_DLL_NOT_FOUND", "DLL not found"),
    0xC0000139: ("STATUS_ENTRYPOINT_NOT_FOUND", "DLL function not found"),
    0xC000013A: ("STATUS_CONTROL_C_EXIT", "Ctrl+C"),
    0xC0000142: ("STATUS_DLL_INIT_FAILED", "DLL failed to initialise"),
    0xC0000194: ("EXCEPTION_POSSIBLE_DEADLOCK", "possible deadlock"),
    0xC0000374: ("STATUS_HEAP_CORRUPTION", "heap corruption"),
    0xC0000409: ("STATUS_STACK_BUFFER_OVERRUN", "fail fast"),
    0xC0000417: ("STATUS_INVALID_CRUNTIME_PARAMETER", "invalid parameter to the C runtime"),
    0xC000041D: ("STATUS_FATAL_USER_CALLBACK_EXCEPTION", "unhandled exception in a callback"),
    0xC0000420: ("STATUS_ASSERTION_FAILURE", "assertion failure"),
    0xC0000602: ("STATUS_FAIL_FAST_EXCEPTION", "fail fast"),
    0xE0000008: ("OUT_OF_MEMORY", "out of memory"),
    0xE0434352: ("CLR_EXCEPTION", "unhandled .NET exception"),
    0xE06D7363: ("CPP_EXCEPTION", "unhandled C++ exception"),
    0x20474343: ("CPP_EXCEPTION", "unhandled C++ exception"),
}
_ACCESSES = {0: "reading", 1: "writing", 8: "executing"}
_FAIL_FAST = {
    0: "stack buffer overrun",
    1: "virtual table guard check failure",
    2: "stack buffer overrun",
    3: "corrupt list entry",
    4: "incorrect stack",
    5: "invalid argument",
    6: "stack cookie not initialised",
    7: "fatal app exit, as from abort()",
    8: "range check failure",
    9: "unsafe registry access",
    10: "control flow guard check failure",
    13: "invalid context",
    14: "invalid reference count",
    18: "invalid jump buffer",
}
# Breakpad and Crashpad give these codes to a dump that a healthy program asked for.
_REQUESTED = (0, 0xFFFFFFFF, 0x0517A7ED, 0x43507378)

_BUGCHECKS = {
    0x0A: "IRQL_NOT_LESS_OR_EQUAL",
    0x1A: "MEMORY_MANAGEMENT",
    0x1E: "KMODE_EXCEPTION_NOT_HANDLED",
    0x3B: "SYSTEM_SERVICE_EXCEPTION",
    0x50: "PAGE_FAULT_IN_NONPAGED_AREA",
    0x7E: "SYSTEM_THREAD_EXCEPTION_NOT_HANDLED",
    0x7F: "UNEXPECTED_KERNEL_MODE_TRAP",
    0x9F: "DRIVER_POWER_STATE_FAILURE",
    0xD1: "DRIVER_IRQL_NOT_LESS_OR_EQUAL",
    0xE2: "MANUALLY_INITIATED_CRASH",
    0xEF: "CRITICAL_PROCESS_DIED",
    0x116: "VIDEO_TDR_FAILURE",
    0x124: "WHEA_UNCORRECTABLE_ERROR",
    0x133: "DPC_WATCHDOG_VIOLATION",
    0x139: "KERNEL_SECURITY_CHECK_FAILURE",
}

_SIGNALS = {
    3: ("SIGQUIT", "quit"),
    4: ("SIGILL", "illegal instruction"),
    5: ("SIGTRAP", "breakpoint or trap"),
    6: ("SIGABRT", "aborted"),
    7: ("SIGBUS", "bus error"),
    8: ("SIGFPE", "arithmetic error"),
    11: ("SIGSEGV", "segmentation fault"),
    24: ("SIGXCPU", "CPU time limit exceeded"),
    25: ("SIGXFSZ", "file size limit exceeded"),
    31: ("SIGSYS", "bad system call"),
}
"""The Linux signals that dump core."""
_CAUSES = {
    (7, 1): "misaligned address",
    (7, 2): "no such address, as past the end of a mapped file",
    (8, 1): "integer division by zero",
    (8, 2): "integer overflow",
    (8, 3): "floating-point division by zero",
    (11, 1): "address not mapped",
    (11, 2): "access not permitted",
}
_FROM_KERNEL = 0x80
_MACH = {
    1: ("EXC_BAD_ACCESS", "bad memory access"),
    2: ("EXC_BAD_INSTRUCTION", "illegal instruction"),
    3: ("EXC_ARITHMETIC", "arithmetic error"),
    5: ("EXC_SOFTWARE", "software exception, as from abort()"),
    6: ("EXC_BREAKPOINT", "breakpoint or trap"),
    10: ("EXC_CRASH", "abnormal exit"),
    11: ("EXC_RESOURCE", "resource limit exceeded"),
    12: ("EXC_GUARD", "guarded resource violated"),
}


@dataclass(frozen=True)
class Fault:
    """The exception, signal or bugcheck that a dump records."""

    code: int
    name: str
    description: str
    thread: int
    address: int | None
    """Of the instruction on Windows; for a signal, of the memory at fault."""
    parameters: tuple[int, ...] = ()

    def describe(self) -> dict[str, Any]:
        return {
            "code": hex(self.code),
            "name": self.name,
            "description": self.description,
            "address": None if self.address is None else hex(self.address),
            "parameters": [hex(each) for each in self.parameters],
            "thread": self.thread,
        }


def windows_words(code: int) -> str | None:
    """The description of a Windows exception code, which is also the exit code of a process that it ends."""
    return _WINDOWS[code][1] if code in _WINDOWS else None


def of_bugcheck(code: int, thread: int, parameters: Sequence[int]) -> Fault:
    name = _BUGCHECKS.get(code & ~0x10000000)
    words = f"bugcheck {code:#x}{f' ({name})' if name else ''}, parameters {', '.join(map(hex, parameters))}"
    return Fault(code, name or "BUGCHECK", words, thread, None, tuple(parameters))


def of_windows(code: int, thread: int, address: int, parameters: Sequence[int]) -> Fault | None:
    """The fault for an exception record; None if a healthy program asked for the dump."""
    if code in _REQUESTED:
        return None
    name, words = _WINDOWS.get(code, ("EXCEPTION", "unhandled exception"))
    if code in (0xC0000005, 0xC0000006) and len(parameters) > 1:
        words += f" {_ACCESSES.get(parameters[0], 'using')} {parameters[1]:#x}"
    elif code == 0xC0000409 and parameters:
        words += f" {parameters[0]}" + (f": {why}" if (why := _FAIL_FAST.get(parameters[0])) else "")
    return Fault(code, name, f"{words} ({code:#x}) at {address:#x}", thread, address, tuple(parameters))


def of_linux(number: int, cause: int, thread: int, address: int) -> Fault | None:
    """The fault for a signal and its `si_code`; None for one that only stopped the process for the dump."""
    if number not in _SIGNALS:
        return None
    name, words = _SIGNALS[number]
    can_fault = number in (4, 7, 8, 11)
    has_address = can_fault and 0 < cause < _FROM_KERNEL
    if (number, cause) in _CAUSES:
        words += f", {_CAUSES[number, cause]}"
    elif can_fault and cause == _FROM_KERNEL:
        words += ", general protection, as from a wild pointer"
    if has_address:
        words += f" (fault address: {address:#x})"
    return Fault(number, name, words, thread, address if has_address else None, (cause & 0xFFFFFFFF,))


def of_mach(code: int, thread: int, address: int, parameters: Sequence[int]) -> Fault | None:
    if code in _REQUESTED:
        return None
    name, words = _MACH.get(code, ("EXCEPTION", f"exception {code:#x}"))
    return Fault(code, name, f"{words} at {address:#x}", thread, address, tuple(parameters))
