"""Starting a console debugger on pipes, and interrupting it as Ctrl+Break would."""

import ctypes
import locale
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence


def start(argv: Sequence[str], env: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    # Ctrl+Break goes to a whole group, so it needs one of its own.
    flags = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
    pipe = subprocess.PIPE
    return subprocess.Popen(
        argv, env=env, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, creationflags=flags
    )


def interrupt(process: "subprocess.Popen[bytes]") -> None:
    if sys.platform != "win32":
        process.send_signal(signal.SIGINT)
    elif process.poll() is None:
        # If the event cannot be sent, Python 3.11's send_signal ends the process instead.
        ctypes.WinDLL("kernel32").GenerateConsoleCtrlEvent(signal.CTRL_BREAK_EVENT, process.pid)


def settle_code_page() -> str:
    """The encoding of a child's text. Only for a process with a console of its own, which this changes.

    On Windows a child may write in the console's code page or the system's, so both get the system's.
    """
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        kernel.SetConsoleCP(kernel.GetACP())
        kernel.SetConsoleOutputCP(kernel.GetACP())
    return locale.getencoding()
