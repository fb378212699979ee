"""Makes a running Python process load `boot.py` and call one of our functions.

    python inject.py PYDEVD_FOLDER PID MODULE FUNCTION CONFIG [INTERPRETER]

The code runs only where the interpreter is ready for it. Python 3.14 has `sys.remote_exec` for that, which
the process's own INTERPRETER calls. Otherwise gdb does the work on Linux, and pydevd's injector elsewhere.
On failure the exit code is 1, and the reason is printed.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_START_SECONDS, _TURN_SECONDS, _LAST_TURN_SECONDS = 3.0, 0.7, 5.0
# A request cannot be taken back from the interpreter. So it counts only while the file `open` exists.
_CALL = """
def enter(os, sys):
    frame, importing = sys._getframe().f_back, False
    while frame is not None:
        importing = importing or frame.f_code.co_filename.startswith("<frozen importlib")
        frame = frame.f_back
    os.rename({folder!r} + "/open", {folder!r} + "/taken")
    try:
        if importing and os.path.exists({folder!r} + "/patient"):
            return "later"
        if {foreign_thread!r} and "threading" not in sys.modules:
            # Importing it from the injected thread would make that one the main thread.
            sys.path.insert(0, {helpers!r})
            try:
                __import__("attach_script").fix_main_thread_id()
            finally:
                sys.path.remove({helpers!r})
        boot = {{"__name__": "boot", "__file__": {boot!r}}}
        with open({boot!r}, "rb") as source:
            exec(compile(source.read(), {boot!r}, "exec"), boot)
        getattr(boot["load"]({module!r}), {function!r})({config!r})
    except Exception as error:
        return str(error) or repr(error)
    return ""
try:
    import os, sys
    outcome = enter(os, sys)
    with open({folder!r} + "/taken", "w", encoding="utf-8") as file:
        file.write(outcome)
    os.rename({folder!r} + "/taken", {folder!r} + "/done")
except Exception:
    pass
"""
_GDB = """
set confirm off
set print thread-events off
handle all nostop noprint pass
handle SIGINT nostop noprint pass
attach {pid}
set language c
thread 1
if !(int) Py_IsInitialized()
  echo NOT READY\\n
  quit
end
pipe backtrace 8 | grep -qE '{unsafe}'
set $holds = (int) PyGILState_Check()
set $now = {asleep} && !$holds && $_shell_exitcode == 1
if !$now && {insist}
  handle SIGURG stop nopass
  break *PyErr_CheckSignals thread 1
  echo WAITING\\n
  continue
  echo STOPPED\\n
  delete
  handle SIGURG nostop pass
  set $now = $_thread == 1 && $pc == (long) &PyErr_CheckSignals
  if !$now
    quit
  end
end
set $code = ((long (*)(long, long, int, int, int, long)) mmap)(0, {size}, 3, 0x22, -1, 0)
if $code == -1
  quit
end
restore {text} binary $code
if $now
  set $state = (int) PyGILState_Ensure()
  call (int) PyRun_SimpleString($code)
  call (void) PyGILState_Release($state)
else
  call (int) Py_AddPendingCall((long) &PyRun_SimpleString, $code)
end
"""
_IN_ALLOCATOR_OR_GIL = "alloc|lll_lock_wait_private|take_gil|drop_gil|pthread_cond_timedwait"
_NEVER_READY = (
    "its main thread stays in native code, where Python code cannot safely run. The process is unchanged."
)


class Request:
    """The code for the process, and the files through which it answers."""

    def __init__(self, pid: int, folder: str, **call: object) -> None:
        self.pid, self.folder = pid, Path(folder)
        self.code = _CALL.format(folder=folder, foreign_thread=sys.platform == "win32", **call)
        self._patient_until = time.monotonic() + _START_SECONDS
        for name in ("open", "patient"):
            (self.folder / name).touch()
        for path in (self.folder, self.folder / "open"):
            self.share(path)

    def share(self, path: Path) -> None:
        if sys.platform == "linux" and os.geteuid() == 0:
            os.chown(path, os.stat(f"/proc/{self.pid}").st_uid, -1)

    def is_patient(self) -> bool:
        """For a while, a process that is starting or importing is left to finish that."""
        if time.monotonic() > self._patient_until:
            (self.folder / "patient").unlink(missing_ok=True)
        return (self.folder / "patient").exists()

    def outcome(self, seconds: float) -> str | None:
        """The error, which is empty on success, or "later". None if the code has not begun in time."""
        done, deadline = self.folder / "done", time.monotonic() + seconds
        while not done.exists():
            if (self.folder / "open").exists() and time.monotonic() > deadline:
                return None
            if sys.platform != "win32":
                os.kill(self.pid, 0)
            if time.monotonic() > deadline + 60:
                return "it did not answer."
            time.sleep(0.005)
        text = done.read_text(encoding="utf-8")
        if text == "later":
            time.sleep(0.2)
            self.is_patient()
            done.rename(self.folder / "open")
        return text


def _remote_exec(request: Request, interpreter: str) -> bool:
    # The process complains if the script is gone when it gets to it, so the script removes itself.
    handle, script = tempfile.mkstemp(".py", "haltpoint-")
    with open(handle, "w", encoding="utf-8") as file:
        file.write(f"try: __import__('os').remove({script!r})\nexcept OSError: pass\n")
        file.write(f"exec({request.code!r}, dict())\n")
    ask = f"import sys; sys.remote_exec({request.pid}, {script!r})"
    try:
        subprocess.run([interpreter, "-I", "-S", "-c", ask], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        os.remove(script)
        return False
    return True


def _through_gdb(request: Request, insist: bool) -> str | None:
    """Runs the code now if the main thread sleeps outside the interpreter, and else leaves a pending call.

    With `insist`, waits instead for native code to check for signals, which is as safe a place.
    """
    text, script = request.folder / "code", request.folder / "gdb"
    size = text.write_bytes(f"exec({request.code!a}, dict())\0".encode())
    asleep = Path(f"/proc/{request.pid}/stat").read_bytes().rpartition(b")")[2].split()[0] in b"ST"
    unsafe = _IN_ALLOCATOR_OR_GIL + ("" if insist else "|pthread_cond|pthread_mutex")
    fields = {"asleep": int(asleep), "insist": int(insist), "unsafe": f" ?[a-z_]*({unsafe})[a-z_0-9]* [(]"}
    script.write_text(_GDB.format(pid=request.pid, size=size, text=text.name, **fields), encoding="utf-8")
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    argv = ["gdb", "-nx", "-batch", "-readnever", "-iex", "set auto-load off", "-x", script.name]
    # SIGURG does nothing to a process, and gdb keeps it. It ends the wait.
    alarm = threading.Timer(1, os.kill, (request.pid, getattr(signal, "SIGURG", 0)))
    lines = []
    with subprocess.Popen(
        argv, cwd=request.folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as gdb:
        for line in gdb.stdout or ():
            lines.append(line.decode(errors="replace").strip())
            if lines[-1] == "WAITING":
                alarm.start()
            elif lines[-1] == "STOPPED":
                alarm.cancel()
    alarm.cancel()
    if "NOT READY" in lines:
        time.sleep(0.2)
        return "later" if request.is_patient() else "its interpreter is not running."
    outcome = request.outcome(0 if gdb.returncode or insist else _TURN_SECONDS)
    if outcome is None and gdb.returncode:
        return "gdb says: " + " ".join(lines[-3:])
    return outcome


def _through_pydevd(pid: int, code: str) -> str:
    """Why pydevd's injector failed, if it did. On macOS that is lldb, which exits with 0 all the same."""
    # The code passes through a shell, so it may hold no quotes.
    code = f"exec(bytes({list(code.encode())}).decode(), dict())".replace(" ", "")
    script = (
        f"import sys; sys.path[:0] = {sys.path[:2]!a}; import add_code_to_python_process as injector; "
        f"injector.run_python_code({pid:d}, sys.stdin.read(), connect_debugger_tracing=True)"
    )
    done = subprocess.run(
        [sys.executable, "-I", "-c", script], input=code.encode(), capture_output=True, check=False
    )
    complaints = done.stderr.decode(errors="replace").strip()
    if refusal := re.search(
        r"error: (attach failed.*)", complaints + "\n" + done.stdout.decode(errors="replace")
    ):
        return (
            f"lldb: {refusal[1][:300].rstrip('. ')}. Start the program with "
            "`python -m debugpy --listen 127.0.0.1:5678` and attach with connect, or launch it."
        )
    last = complaints.rpartition("\n")[2][-300:]
    return f"the injector ended with code {done.returncode}. {last}".strip() if done.returncode else ""


def _enter(request: Request, interpreter: str) -> str:
    asked = bool(interpreter) and _remote_exec(request, interpreter)
    if asked and (outcome := request.outcome(_TURN_SECONDS)) is not None:
        return outcome
    if sys.platform != "linux":
        if failure := _through_pydevd(request.pid, request.code):
            return failure
    elif shutil.which("gdb"):
        for insist in (False, True):
            if (outcome := _through_gdb(request, insist)) is not None:
                return outcome
    elif not asked:
        return "that needs gdb. Install it."
    elif (outcome := request.outcome(_LAST_TURN_SECONDS)) is None:
        return "its main thread is blocked, and never reached a safe point. Install gdb to enter it there."
    outcome = request.outcome(_LAST_TURN_SECONDS)
    return _NEVER_READY if outcome is None else outcome


def main(pydevd: str, pid: str, module: str, function: str, config: str, interpreter: str = "") -> None:
    helpers = os.path.join(pydevd, "pydevd_attach_to_process")
    sys.path[:1] = [helpers, pydevd]
    call = {"module": module, "function": function, "config": json.loads(config)}
    with tempfile.TemporaryDirectory() as folder:
        try:
            request = Request(
                int(pid), folder, helpers=helpers, boot=os.path.join(_FOLDER, "boot.py"), **call
            )
            while (error := _enter(request, interpreter)) == "later":
                pass
        except (ProcessLookupError, FileNotFoundError):
            error = "it has ended."
    if error:
        print(error)
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
