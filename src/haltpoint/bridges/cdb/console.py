"""Runs commands in the debugger's process, and finds where the output of each ends.

A command is followed by one that echoes a numbered marker, which comes back only once the debugger is at its
prompt again. So a program that has been resumed is waited for in the same way as a listing.
"""

import contextlib
import itertools
import queue
import re
import secrets
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence

from haltpoint.bridges.cdb import lines
from haltpoint.core.errors import AdapterFailed, BadRequest, OverLimit, Unanswered
from haltpoint.process import ctrl_break

MAX_COMMAND_CHARS = 4000
BREAK_SECONDS = 3.0

_LINES_PER_POLL = 500
_BREAK_TRIES = 3
_DISTINCTIVE_CHARS = 7


class DebuggerExited(Exception):
    """The debugger's process is gone. It ends the bridge, while a `HaltpointError` fails one request."""


class Interrupted(Unanswered):
    """A command was interrupted, after it had printed `partial`."""

    def __init__(self, why: str, partial: list[str]) -> None:
        super().__init__(f"DbgEng was interrupted {why}. So far it said:\n{lines.excerpt(partial)}")
        self.why, self.partial = why, partial


def _secrets_pattern(secrets: Sequence[str]) -> re.Pattern[str]:
    """Matches the secrets. A short one matches only after its name, or it would be cut out of numbers."""
    forms = [f"(?<={name}=){re.escape(each)}" for each in secrets for name in ("key", "password")]
    forms += [rf"\b{re.escape(each)}\b" for each in secrets if len(each) >= _DISTINCTIVE_CHARS]
    return re.compile("|".join(forms) or "(?!)", re.IGNORECASE)


class Console:
    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        *,
        encoding: str | None,
        hidden: Sequence[str],
        timeout: float,
        wake: Callable[[], None],
    ) -> None:
        """`hidden` are secrets to mask, and `timeout` a command's seconds. Output calls `wake`."""
        self.tag = f"hp{secrets.token_hex(4)}"
        """Starts the lines that the bridge has the debugger echo, which no program can know."""
        self.timeout = timeout
        self.on_line: Callable[[str], None] = lambda line: None
        """Gets each line of output from the commands of `start`."""
        self.cancelled = threading.Event()
        self._encoding = encoding or ctrl_break.settle_code_page()
        self._hidden = _secrets_pattern(hidden)
        self._wake = wake
        self._lines: queue.Queue[str | None] = queue.Queue(1000)
        self._recent: deque[str] = deque(maxlen=12)
        self._numbers = itertools.count(1)
        self._marker: str | None = None
        self._has_ended = False
        try:
            self._process = ctrl_break.start(argv, env)
        except OSError as error:
            raise AdapterFailed(f"Cannot start {argv[0]}: {error.strerror}.") from None
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def is_busy(self) -> bool:
        return self._marker is not None

    def start(self, *commands: str) -> None:
        """Sends commands, and leaves the waiting to `poll` or `wait`."""
        if any(len(each) > MAX_COMMAND_CHARS for each in commands):
            raise OverLimit(f"A command to DbgEng may have {MAX_COMMAND_CHARS} characters.")
        marker = f"{self.tag}-{next(self._numbers)}"
        self.write(*commands, f".echo {marker}")
        self._marker = marker

    def write(self, *commands: str) -> None:
        try:
            data = "".join(f"{each}\n" for each in commands).encode(self._encoding)
        except UnicodeEncodeError as error:  # The nearest character that it has could be a quote.
            char = error.object[error.start]
            raise BadRequest(f"DbgEng reads the code page {self._encoding}, which has no {char!r}.") from None
        assert self._process.stdin
        with contextlib.suppress(OSError):  # Its exit is noticed when its output runs out.
            self._process.stdin.write(data)
            self._process.stdin.flush()

    def poll(self) -> None:
        """Passes some of the waiting output to `on_line`, without blocking."""
        for _ in range(_LINES_PER_POLL):
            if not self._take_line(0, self.on_line):
                return
        self._wake()

    def wait(self, seconds: float) -> bool:
        """Whether the debugger gets back to its prompt in time."""
        deadline = time.monotonic() + seconds
        while self.is_busy and (left := deadline - time.monotonic()) > 0:
            self._take_line(left, self.on_line)
        return not self.is_busy

    def ask(self, *commands: str, seconds: float | None = None) -> list[str]:
        """The commands' output. If they take too long they are interrupted, and the debugger stays usable."""
        if self.cancelled.is_set():
            raise Interrupted("by the caller", [])
        if not (self.wait(BREAK_SECONDS) or self.break_in()):
            raise Unanswered("DbgEng is still busy with an earlier command. Call again, or detach.")
        output: list[str] = []
        size = 0

        def keep(line: str) -> None:
            nonlocal size
            size += len(line) + 1
            if size <= lines.MAX_OUTPUT_CHARS:
                output.append(line)

        self.start(*commands)
        seconds = seconds or self.timeout
        deadline, why = time.monotonic() + seconds, ""
        while self.is_busy and not (why and time.monotonic() >= deadline):
            if not why and (size > lines.MAX_OUTPUT_CHARS or self.cancelled.is_set()):
                why = "by the caller" if self.cancelled.is_set() else f"after {size >> 20} MB of output"
            elif not why and time.monotonic() >= deadline:
                why = f"after {seconds:.3g} s"
            else:
                self._take_line(deadline - time.monotonic(), keep)
                continue
            ctrl_break.interrupt(self._process)
            # A command that asks for input has taken the marker as that, and an empty line ends its asking.
            # At the prompt, an empty line repeats the command before it, which is why that is an echo too.
            self.write(f".echo {self._marker}", "", f".echo {self._marker}")
            deadline = time.monotonic() + BREAK_SECONDS
        if why:
            raise Interrupted(why, output)
        return output

    def run(self, command: str) -> list[str]:
        """A command's output, as from `ask`. An error in it is raised as `BadRequest`."""
        return lines.checked(self.ask(command))

    def cancel(self) -> None:
        """Interrupts another thread's `ask`."""
        self.cancelled.set()
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait("")

    def break_in(self) -> bool:
        """Interrupts the debugger, repeatedly since it may miss that. Returns whether it is at its prompt."""
        for _ in range(_BREAK_TRIES):
            self.poll()
            if self.is_busy:
                ctrl_break.interrupt(self._process)
                self.wait(BREAK_SECONDS / _BREAK_TRIES)
        return not self.is_busy

    def close(self, seconds: float) -> None:
        """Ends the debugger, unless it ends by itself in time."""
        self._marker, self.on_line = "the end", lambda line: None
        with contextlib.suppress(DebuggerExited):
            self.wait(seconds)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds if self._has_ended else 0)
        self._process.kill()

    def _take_line(self, seconds: float, on_line: Callable[[str], None]) -> bool:
        """Passes on the next line of output. Returns False if none comes in time."""
        try:
            read = None if self._has_ended else self._lines.get(timeout=max(seconds, 0))
        except queue.Empty:
            return False
        if read is None:
            self._has_ended = True
            raise DebuggerExited(f"The debugger ended. It said:\n{lines.excerpt(list(self._recent))}")
        if not read:
            return True
        line, is_marked, marker = lines.without_prompts(read.rstrip("\r\n")).partition(f"{self.tag}-")
        if is_marked:
            # The last output may have lacked a line break. A debugger that echoes its input is ahead of it.
            if line.endswith(".echo "):
                return True
            line = re.sub(r"(?:\d{1,4}:\d{3,5}(?::\w{1,9})?|(?:\d{1,4}: )?kd)> $", "", line)
            if self._marker == is_marked + marker.strip():
                self._marker = None
        if line or not is_marked:
            if not lines.is_noise(line):
                self._recent.append(line)
            on_line(line)
        return True

    def _read(self) -> None:
        assert self._process.stdout
        while data := self._process.stdout.readline(lines.MAX_LINE_BYTES):
            self._lines.put(self._hidden.sub("***", data.decode(self._encoding, "backslashreplace")))
            self._wake()
        self._lines.put(None)
        self._wake()
