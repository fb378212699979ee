"""What differs between platforms: finding programs, splitting command lines, signals and exit codes."""

import asyncio
import contextlib
import getpass
import os
import re
import select
import shlex
import shutil
import signal
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from pathlib import Path

from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.core.faults import windows_words

WINDOWS: bool = sys.platform == "win32"
MACOS: bool = sys.platform == "darwin"
LINUX: bool = sys.platform == "linux"

MAX_LINE_CHARS = 100_000

_POSIX_FOLDERS = (
    "~/.local/bin",
    "~/go/bin",
    "~/.cargo/bin",
    "~/.dotnet",
    "~/.dotnet/tools",
    "~/.volta/bin",
    "~/.rbenv/shims",
    "~/.asdf/shims",
    "~/.local/share/mise/shims",
    "/opt/homebrew/bin",
    "/opt/homebrew/opt/llvm/bin",
    "/home/linuxbrew/.linuxbrew/bin",
    "/usr/local/bin",
    "/usr/local/go/bin",
    "/usr/local/opt/llvm/bin",
    "/usr/local/share/dotnet",
    "/opt/local/bin",
    "/usr/bin",
    "/bin",
    "/snap/bin",
    "/Library/Developer/CommandLineTools/usr/bin",
    "/Applications/Xcode.app/Contents/Developer/usr/bin",
)
_WINDOWS_FOLDERS = (
    "~/.local/bin",
    "~/go/bin",
    "~/.cargo/bin",
    "~/.dotnet/tools",
    "~/scoop/shims",
    "$ProgramFiles/nodejs",
    "$ProgramFiles/Go/bin",
    "$ProgramFiles/LLVM/bin",
    "$ProgramFiles/dotnet",
    "$LOCALAPPDATA/Microsoft/WinGet/Links",
    "$ProgramData/chocolatey/bin",
)
_WINDOWS_TOKEN = re.compile(r'\\*"|\\+|[ \t\r\n]|[^\\" \t\r\n]+')
_SINGLE_QUOTED = re.compile(r"'([^']*)'(?![^ \t\r\n])")
_WINDOWS_ENDINGS = (".com", ".exe", ".bat", ".cmd")


def venv_python(folder: Path) -> Path | None:
    """The interpreter of the virtual or conda environment in `folder`, with links left unresolved."""
    layouts = ("Scripts/python.exe", "python.exe") if WINDOWS else ("bin/python", "bin/python3")
    return next((folder / name for name in layouts if os.path.isfile(folder / name)), None)


def split_arguments(text: str, *, posix: bool = False) -> list[str]:
    """The words of a command line, by the platform's quoting rules or POSIX's. Nothing is expanded or run."""
    if len(text) > MAX_LINE_CHARS:  # shlex takes time by the square of a word's length.
        raise OverLimit(f"A command line has over {MAX_LINE_CHARS:,} characters. Write it as a list.")
    try:
        return _split_windows(text) if WINDOWS and not posix else shlex.split(text)
    except ValueError:
        raise BadRequest(
            f"The arguments {text[:200]!r} end inside a quote or an escape. Close it, or pass a list."
        ) from None


def _split_windows(text: str) -> list[str]:
    """The words as Microsoft's C runtime reads them: backslashes count only before a quote.

    A whole word in single quotes is taken as in PowerShell, so that one string serves on every system.
    """
    words: list[str] = []
    word: list[str] = []
    quoted = just_closed = False
    position = 0
    while found := _WINDOWS_TOKEN.match(text, position):
        if not word and (whole := _SINGLE_QUOTED.match(text, position)):
            word, position = [whole[1]], whole.end()
            continue
        token, position = found[0], found.end()
        doubled, just_closed = just_closed and token == '"', False
        if token.endswith('"'):
            pairs, escaped = divmod(len(token) - 1, 2)
            word.append("\\" * pairs + ('"' if escaped or doubled else ""))
            if not escaped:
                just_closed, quoted = quoted, not quoted
        elif quoted or token not in " \t\r\n":
            word.append(token)
        elif word:
            words.append("".join(word))
            word = []
    if quoted:
        raise ValueError(text)
    return [*words, "".join(word)] if word else words


def describe_exit(code: int) -> str:
    """How a process ended, such as "exit code 3" or "killed by SIGSEGV"."""
    status = code & 0xFFFFFFFF
    if words := windows_words(status):
        return f"exit code 0x{status:08X} ({words})"
    if code >= 0 or WINDOWS:
        return f"exit code {code}"
    try:
        return f"killed by {signal.Signals(-code).name}"
    except ValueError:
        return f"killed by signal {-code}"


def plain_lines(printed: str) -> str:
    """A program's output, with the platform's line ending as a newline."""
    return printed.replace("\r\n", "\n") if WINDOWS else printed


def signal_number(name: str) -> int:
    """The number of a signal such as SIGSEGV; 0 if this platform has none of that name."""
    return int(signal.Signals.__members__.get(name, 0))


def user_name() -> str:
    """The current user's name; their number, in a container that gives them none."""
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):
        return str(os.getuid()) if hasattr(os, "getuid") else "unknown"


def on_shutdown_signal(callback: Callable[[], object]) -> None:
    """Has the running loop call `callback` whenever this process is told to end. Main thread only."""
    loop = asyncio.get_running_loop()
    for name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGBREAK"):
        if number := getattr(signal, name, None):
            try:
                loop.add_signal_handler(number, callback)
            except NotImplementedError:
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(callback))


def which(name: str, path: str) -> str | None:
    """The program's file: where `name` says, or else in the first folder of `path` that has it."""
    if not WINDOWS:
        return shutil.which(name, path=path)
    # shutil.which looks in the current folder first, and in some versions takes npm's sh script for npm.
    has_ending = name.lower().endswith(_WINDOWS_ENDINGS)
    names = [name] if has_ending else [name + ending for ending in _WINDOWS_ENDINGS]
    listed = filter(os.path.isabs, (folder.strip('"') for folder in path.split(os.pathsep)))
    folders = [""] if os.path.dirname(name) else listed
    files = (os.path.join(folder, each) for folder in folders for each in names)
    return next(filter(os.path.isfile, files), None)


def program_name(path: str) -> str:
    """A program's name without its folder; on Windows also in lower case, and without .exe or the like."""
    name = os.path.basename(path)
    if WINDOWS:
        stem, ending = os.path.splitext(name.lower())
        return stem if ending in _WINDOWS_ENDINGS else name.lower()
    return name


def find_program(*names: str, extra_folders: Iterable[Path | str] = ()) -> Path | None:
    """The first of `names` on PATH; else in `extra_folders`; else where installers usually put it.

    Desktop clients start their servers with a short PATH, which lacks most of those folders.
    """
    usual = (
        os.path.expanduser(os.path.expandvars(folder))
        for folder in (_WINDOWS_FOLDERS if WINDOWS else _POSIX_FOLDERS)
    )
    for folders in (os.get_exec_path(), map(str, extra_folders), filter(os.path.isabs, usual)):
        path = os.pathsep.join(folders)
        for name in names:
            if found := which(name, path):
                return Path(found).absolute()
    return None


@contextlib.contextmanager
def lock_at_once(path: Path) -> Iterator[bool]:
    """Holds the lock of a `filelock.FileLock`, at a tenth of its cost, if its file is there and free.

    Gives whether it does.
    """
    with contextlib.ExitStack() as held:
        is_locked = False
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):
                descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW)
                held.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # A fork may have a copy.
                is_locked = os.fstat(descriptor).st_nlink > 0  # Some releases remove it as they let go.
        yield is_locked


async def read_when_ready(descriptor: int, thread: Executor, size: int = 1 << 16) -> bytes:
    """Some bytes from a blocking descriptor with no other reader. `thread` waits where the loop cannot."""
    loop = asyncio.get_running_loop()
    mode = os.fstat(descriptor).st_mode
    if WINDOWS or not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
        return await loop.run_in_executor(thread, os.read, descriptor, size)
    is_ready = asyncio.Event()
    loop.add_reader(descriptor, is_ready.set)
    try:
        await is_ready.wait()
    finally:
        loop.remove_reader(descriptor)
    return os.read(descriptor, size)


def can_write_at_once(descriptor: int, size: int) -> bool:
    """Whether its only writer can write that many bytes to a pipe or a socket without blocking."""
    if sys.platform == "win32":
        return False
    try:
        has_room = size <= select.PIPE_BUF and select.select([], [descriptor], [], 0)[1]
    except (OSError, ValueError):
        return False
    return bool(has_room) and not os.isatty(descriptor)
