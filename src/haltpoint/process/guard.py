"""The orphan guard: the parent of one process tree, which it ends if the server dies.

It runs under `python -I -S`, with a socket to the server as its stdin. It starts on every
launch, so it imports only the interpreter's C modules: `os`, `socket` and `signal` would double that time.

The server sends `start` (argv, cwd, env; with the child's three streams and the read ends of its
output), then any of `detach_requests` (messages; with two descriptors), `let_finish`, `wake`, `terminate`,
`remove` (a folder, to go if the server dies), and last `detach`, `kill` or `release`.
The server's death counts as `detach`.
The guard sends `started` (pid) or `failed` (errno, name), then `exited` (code), then `empty`, and exits.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import errno
import marshal
import select
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn
if TYPE_CHECKING or __name__ != "__main__":
    import os
else:
    import posix as os

HEADER_BYTES = 4
MAX_DESCRIPTORS = 5

REPLY_SECONDS = 0.3
DETACH_SECONDS = 1.0
# Killing a debugger that is still attached kills its program too, so it gets this long to detach.
FINISH_SECONDS = 4.0
LONG_FINISH_SECONDS = 20.0
IDLE_SECONDS = 0.7
KILL_SECONDS = 1.0

PR_SET_CHILD_SUBREAPER = 36


def pack(*message: "Any") -> bytes:
    """One message, as it travels between the server and the guard."""
    data = marshal.dumps(message)
    return len(data).to_bytes(HEADER_BYTES, "big") + data


def descendants(root: int) -> list[int]:
    """The ids of all processes below `root`, parents first."""
    children = _listed_children if _exists("/proc/thread-self/children") else _scan_children()
    found = [root]
    for pid in found:
        found.extend(children(pid))
    return found[1:]


def _exists(path: str) -> bool:
    return os.access(path, os.F_OK)


def read_proc(path: str) -> bytes:
    """The content of a file under /proc; empty if its process has gone or is not ours to see."""
    try:
        with open(f"/proc/{path}", "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def stat_fields(task: int | str) -> list[bytes]:
    """The fields of /proc/TASK/stat after the name, so the state comes first; empty if the task has gone."""
    return read_proc(f"{task}/stat").rpartition(b")")[2].split()


def threads(pid: int) -> list[str]:
    """The ids of a Linux process's threads; empty if it has gone."""
    try:
        return os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []


def _listed_children(pid: int) -> list[int]:
    return [int(child) for tid in threads(pid) for child in read_proc(f"{pid}/task/{tid}/children").split()]


def _scan_children() -> "Callable[[int], list[int]]":
    table: dict[int, list[int]] = {}
    if _exists("/proc/self/stat"):
        for name in filter(str.isdigit, os.listdir("/proc")):
            if fields := stat_fields(name):
                table.setdefault(int(fields[1]), []).append(int(name))
    else:
        for pid, parent in _from_ps("ppid").items():
            table.setdefault(int(parent), []).append(pid)
    return lambda pid: table.pop(pid, [])


def _from_ps(column: str) -> dict[int, bytes]:
    """One fact about every process but `ps` itself, for a system with no /proc."""
    import subprocess

    with subprocess.Popen(["/bin/ps", "-A", "-o", "pid=", "-o", f"{column}="], stdout=subprocess.PIPE) as ps:
        rows = map(bytes.split, ps.communicate()[0].splitlines())
    return {int(row[0]): row[1] for row in rows if len(row) == 2 and int(row[0]) != ps.pid}


def _attempt(action: "Callable[..., object]", *arguments: object) -> bool:
    """Makes a system call, and gives whether it succeeded. Its process may vanish at any moment."""
    try:
        action(*arguments)
    except OSError:
        return False
    return True


def _cpu_times() -> list[list[bytes]]:
    """The processor time of each of our descendants."""
    if not _exists("/proc/self/stat"):
        times = _from_ps("time")
        return [[times.get(pid, b"")] for pid in descendants(os.getpid())]
    return [stat_fields(pid)[11:13] for pid in descendants(os.getpid())]


def _close_for_writing(fd: int) -> None:
    """Gives the reader end of file. A socket has other descriptors, so closing one is not enough."""
    try:
        _socket.socket(fileno=fd).shutdown(_socket.SHUT_WR)
    except OSError as error:
        if error.errno == errno.ENOTSOCK:
            os.close(fd)


def _adopt_orphans() -> bool:
    """Makes descendants that lose their parent our children. False where the system cannot."""
    if sys.platform != "linux":
        return False
    try:
        native: Any = __import__("_ctypes")
    except ImportError:
        return False
    arguments = (PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        return bool(native.call_function(native.dlsym(native.dlopen(None), "prctl"), arguments) == 0)
    except AttributeError:  # These are private, but `ctypes` would add a fifth to our start.
        import ctypes

        return bool(ctypes.CDLL(None).prctl(*map(ctypes.c_ulong, arguments)) == 0)


def _exec_program(
    argv: list[bytes], cwd: bytes | None, env: dict[bytes, bytes], streams: list[int], failures: int
) -> "NoReturn":
    """Replaces this forked process with the program, or writes the error to `failures`."""
    failed_path = cwd
    try:
        os.setsid()
        for number in _signal.valid_signals() - {_signal.SIGKILL, _signal.SIGSTOP}:
            _attempt(_signal.signal, number, _signal.SIG_DFL)
        for number, fd in enumerate(streams):
            os.dup2(fd, number)
        if cwd is not None:
            os.chdir(cwd)
        failed_path = argv[0]
        if b"/" in argv[0]:
            os.execve(argv[0], argv, env)
        from os import execvpe

        execvpe(argv[0], argv, env)
    except Exception as error:
        os.write(failures, pack("failed", getattr(error, "errno", errno.EINVAL), failed_path))
    finally:
        os._exit(127)


class Guard:
    def __init__(self) -> None:
        self.server = _socket.socket(fileno=0)
        self.adopts_orphans = _adopt_orphans()
        self.child = 0
        self.child_alive = False
        self.outputs: list[int] = []
        self.detach_requests: list[bytes] = []
        self.detach_fds: list[int] = []
        self.may_finish = False
        self.folders: list[str] = []
        self.is_orphaned = False

        self.wakeup, alarm = os.pipe()
        os.set_blocking(alarm, False)
        _signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
        _signal.signal(_signal.SIGCHLD, lambda *_: None)
        for number in (_signal.SIGTERM, _signal.SIGINT, _signal.SIGHUP):
            _signal.signal(number, _signal.SIG_IGN)
        _signal.pthread_sigmask(_signal.SIG_SETMASK, [])

    def run(self) -> None:
        if not self.start():
            return
        released = self.serve()
        while released and self.reap():
            self.wait(drain=self.outputs)
        self.kill()
        for folder in self.folders if self.is_orphaned else ():
            import shutil

            shutil.rmtree(folder, ignore_errors=True)

    def start(self) -> bool:
        """Starts the program and reports to the server. False if it could not start."""
        (_, argv, cwd, env), fds = self.receive()
        streams, self.outputs = fds[:3], fds[3:]
        failures, child_end = os.pipe()
        try:
            self.child = os.fork()
        except OSError as error:
            self.send("failed", error.errno, argv[0])
            return False
        if self.child == 0:
            _exec_program(argv, cwd, env, streams, child_end)
        for fd in (*streams, child_end):
            os.close(fd)
        with open(failures, "rb") as file:
            failure = file.read()
        if failure:
            os.waitpid(self.child, 0)
            _attempt(self.server.sendall, failure)
            return False
        self.child_alive = True
        self.send("started", self.child)
        os.chdir("/")
        return True

    def serve(self) -> bool:
        """Obeys the server until its last command, or the tree's end. True if the tree was released."""
        while self.reap():
            if not self.wait(watch=self.server.fileno()):
                continue
            try:
                (command, *arguments), fds = self.receive()
            except (EOFError, OSError):
                command, self.is_orphaned = "detach", True
            if command == "detach_requests":
                self.set_detach_requests(arguments, fds)
            elif command == "let_finish":
                self.may_finish = True
            elif command == "remove":
                self.folders += arguments
            elif command == "wake":
                self.signal_tree(_signal.SIGCONT)
            elif command == "detach":
                self.detach()
                break
            else:
                self.set_detach_requests([], [])  # Its descriptors would hold the child's stdin open.
                if command != "terminate":
                    return bool(command == "release")
                self.signal_tree(_signal.SIGTERM, _signal.SIGCONT)
        return False

    def set_detach_requests(self, messages: list[bytes], fds: list[int]) -> None:
        for fd in self.detach_fds:
            os.close(fd)
        self.detach_requests, self.detach_fds = messages, fds

    def detach(self) -> None:
        """Sends the detach requests, and gives the child time to finish."""
        if not (self.detach_fds or self.may_finish):
            return
        self.signal_tree(_signal.SIGCONT)
        unread = list(self.outputs)
        if self.detach_fds:
            replies, requests = self.detach_fds
            # The replies may arrive on the child's stdout, which then must not be discarded yet.
            from os.path import sameopenfile

            unread = [fd for fd in unread if not sameopenfile(fd, replies)]
            _attempt(self.send_detach_requests, replies, requests, unread)
            _attempt(_close_for_writing, requests)
            unread.append(replies)
        deadline = time.monotonic() + (LONG_FINISH_SECONDS if self.may_finish else FINISH_SECONDS)
        # A gdb that ignores its input may detach on SIGTERM. Others die of it, so only an idle child gets it.
        signals = [] if self.may_finish else [_signal.SIGTERM, _signal.SIGKILL]
        while self.child_alive and (left := deadline - time.monotonic()) > 0:
            cpu_times = _cpu_times()
            self.wait_for_child(min(left, IDLE_SECONDS), unread)
            if self.child_alive and signals and cpu_times == _cpu_times():
                _attempt(os.kill, self.child, signals.pop(0))

    def wait_for_child(self, seconds: float, drain: list[int]) -> None:
        deadline = time.monotonic() + seconds
        while self.reap() and self.child_alive and (left := deadline - time.monotonic()) > 0:
            self.wait(drain=drain, seconds=left)

    def send_detach_requests(self, replies: int, requests: int, others: list[int]) -> None:
        os.set_blocking(replies, False)
        os.set_blocking(requests, False)
        seconds_each = min(REPLY_SECONDS, DETACH_SECONDS / len(self.detach_requests))
        for message in self.detach_requests:
            deadline = time.monotonic() + seconds_each
            _attempt(os.read, replies, 1 << 20)
            while message and (left := deadline - time.monotonic()) > 0:
                if select.select([], [requests], [], left)[1]:
                    message = message[os.write(requests, message) :]
            while (left := deadline - time.monotonic()) > 0:
                if self.wait(watch=replies, drain=others, seconds=left):
                    break

    def kill(self) -> None:
        # Killing goes round again, since a process can fork between being listed and being signalled.
        deadline = time.monotonic() + KILL_SECONDS
        while self.reap():
            if time.monotonic() > deadline:
                return
            self.signal_tree(_signal.SIGKILL)
            self.wait(seconds=0.02)
        self.send("empty")

    def signal_tree(self, *numbers: int) -> None:
        pids = descendants(os.getpid())
        if not self.adopts_orphans:
            pids = [-self.child, *(pid for pid in pids if not self.in_child_group(pid))]
        for number in numbers:
            for pid in pids:
                _attempt(os.kill, pid, number)

    def in_child_group(self, pid: int) -> bool:
        try:
            return os.getpgid(pid) == self.child
        except OSError:
            return False

    def reap(self) -> bool:
        """Collects the processes that have ended, and gives whether any are left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.child and self.child_alive:
                    self.child_alive = False
                    self.send("exited", os.waitstatus_to_exitcode(ended[1]))
        except ChildProcessError:
            return not self.adopts_orphans and _attempt(os.killpg, self.child, 0)
        return True

    def wait(
        self, watch: int | None = None, drain: list[int] | None = None, seconds: float | None = None
    ) -> bool:
        """Waits for any event, and gives whether `watch` is readable.

        Input on the descriptors in `drain` is discarded, and those that end are taken out of the list.
        """
        if seconds is None and not (self.adopts_orphans or self.child_alive):
            seconds = 0.1  # Nothing announces the end of a process group.
        drain = drain or []
        watched = [] if watch is None else [watch]
        ready = select.select([self.wakeup, *watched, *drain], [], [], seconds)[0]
        if self.wakeup in ready:
            os.read(self.wakeup, 4096)
        for fd in set(drain).intersection(ready):
            try:
                if not os.read(fd, 1 << 16):
                    drain.remove(fd)
            except BlockingIOError:
                pass
            except OSError:
                drain.remove(fd)
        return watch in ready

    def receive(self) -> "tuple[Any, list[int]]":
        """The server's next message, and the descriptors that came with it."""
        fds: list[int] = []
        size = int.from_bytes(self.read(HEADER_BYTES, fds), "big")
        message = marshal.loads(self.read(size, fds))
        for fd in fds:
            os.set_inheritable(fd, False)
        return message, fds

    def read(self, size: int, fds: list[int]) -> bytes:
        data = b""
        while len(data) < size:
            part, attached, _, _ = self.server.recvmsg(
                size - len(data), _socket.CMSG_SPACE(4 * MAX_DESCRIPTORS)
            )
            if not part:
                raise EOFError
            data += part
            for _, _, packed in attached:
                fds.extend(memoryview(packed).cast("i"))
        return data

    def send(self, *message: "Any") -> None:
        _attempt(self.server.sendall, pack(*message))


if __name__ == "__main__":
    guard = Guard()
    guard.run()
    os._exit(0)
