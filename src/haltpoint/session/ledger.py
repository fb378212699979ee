"""The ledger: what happened in each session, as JSON lines that outlive the server.

Servers append to one file under a lock. A full file is renamed to the next free number and never
renamed again, so readers need no lock.
"""

import atexit
import json
import logging
import math
import os
import re
import secrets
import threading
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from haltpoint.inside import remembered
from haltpoint.inside.masking import MASK, mask_all
from haltpoint.process.system import lock_at_once

KINDS = (
    "session_start",
    "session_end",
    "breakpoints_set",
    "breakpoint_hit",
    "exception",
    "stop",
    "request_error",
)
if TYPE_CHECKING:
    from filelock import BaseFileLock

VERSION = 1
MAX_ENTRY_BYTES = 8 * 1024
MAX_FILE_BYTES = 8 * 1024 * 1024
OLD_FILES_KEPT = 4
MAX_BACKLOG = 1000
MAX_REMASKED = 50
"""How many of a session's latest entries with text are masked again when a new secret is found."""

_LOCK_WAIT_SECONDS = 0.05
_FLUSH_WAIT_SECONDS = 2.0
_BLOCK_BYTES = 64 * 1024
# An entry gets its time before its writer has the lock, so the lines are only nearly in order.
_MAX_DISORDER = timedelta(seconds=2)
_ENVELOPE = ("v", "time", "server_id", "owner", "session_id", "kind")
_MANY = ("breakpoint_hit", "stop")
_RESERVED = frozenset((*_ENVELOPE, "delayed", "lost"))
# Characters for each string and items for each container, tried in turn until the entry fits.
_CUTS = ((2000, 100), (500, 30), (120, 10), (40, 3))

_log = logging.getLogger(__name__)


class Ledger:
    """One server's view of the ledger in `folder`, which other servers may share."""

    def __init__(self, folder: Path, *, redact: bool = True) -> None:
        self.server_id = secrets.token_hex(4)
        self._folder = folder
        self._path = folder / "ledger.jsonl"
        self._lock_path = folder / "ledger.lock"
        self._redact = redact
        self._mutex = threading.Lock()
        self._backlog: deque[bytes] = deque(maxlen=MAX_BACKLOG)
        self._lost = 0
        self._recent = weakref.WeakKeyDictionary[remembered.Secrets, deque[dict[str, Any]]]()

    @cached_property
    def _file_lock(self) -> "BaseFileLock":
        from filelock import FileLock

        return FileLock(self._lock_path, mode=0o600)

    def record(self, owner: str, session_id: str | None, kind: str, **details: Any) -> None:
        """Adds an entry. Never raises: what cannot be written waits in memory for a later write."""
        details = self._prepare_details(details)
        with self._mutex:
            time = datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
            envelope = (VERSION, time, self.server_id, owner, session_id, kind)
            entry = dict(zip(_ENVELOPE, envelope, strict=True)) | details
            was_failing = bool(self._backlog)
            if len(self._backlog) == self._backlog.maxlen:
                self._lost += 1
                entry["lost"] = self._lost
            self._backlog.append(_encode(entry))
            try:
                self._write_backlog(wait=0 if was_failing else _LOCK_WAIT_SECONDS)
            except Exception as error:
                if not was_failing:
                    _log.warning("Cannot write %s: %s. Keeping entries in memory.", self._path, error)
                    atexit.register(self.flush)
                if self._backlog:
                    self._backlog[-1] = _encode(entry | {"delayed": True})
            else:
                if was_failing:
                    self._end_outage()
                self._keep_for_remasking(entry)

    def _keep_for_remasking(self, entry: dict[str, Any]) -> None:
        """An exception's message is written at the stop, before any variable has been read."""
        secrets = remembered.current()
        if self._redact and secrets is not None and (entry.get("text") or entry["kind"] not in _MANY):
            if secrets not in self._recent:
                self._recent[secrets] = deque(maxlen=MAX_REMASKED)
                secrets.on_new.append(partial(self._mask_again, self._recent[secrets]))
            self._recent[secrets].append(entry)

    def _mask_again(self, entries: deque[dict[str, Any]], secrets: remembered.Secrets) -> None:
        """Overwrites the entries that hold a newly found secret, each with a line of the same length."""
        for entry in list(entries):
            details = {key: item for key, item in entry.items() if key not in _RESERVED}
            if not any(secrets.spans(json.dumps(list(details.values()), ensure_ascii=False))):
                continue
            old = _encode(entry)
            with remembered.using(secrets):
                entry |= mask_all(details)
            new = _encode(entry)
            if len(new) > len(old):
                new = new.replace(MASK.encode(), b"***")
            if new != old and len(new) <= len(old):
                entry |= json.loads(new)
                self._overwrite(old[:-1], new[:-1].ljust(len(old) - 1))

    def _overwrite(self, old: bytes, new: bytes) -> None:
        try:
            with self._file_lock.acquire(timeout=_FLUSH_WAIT_SECONDS), self._path.open("r+b") as file:
                if (start := file.read().rfind(old)) >= 0:
                    file.seek(start)
                    file.write(new)
        except OSError as error:
            _log.warning("Cannot mask an entry of %s: %s.", self._path, error)

    def flush(self) -> None:
        """Writes the entries that wait in memory, if it can. Never raises; also runs at exit."""
        with self._mutex:
            try:
                if self._backlog:
                    self._write_backlog(wait=_FLUSH_WAIT_SECONDS)
            except Exception as error:
                _log.warning("Cannot write %d entries to %s: %s.", len(self._backlog), self._path, error)
            else:
                self._end_outage()

    def query(
        self,
        owner: str,
        *,
        session_id: str | None = None,
        server_id: str | None = None,
        kinds: Iterable[str] | None = None,
        since: datetime | None = None,
        limit: int = 50,
    ) -> list[dict[str, Any]]:
        """The owner's newest `limit` matching entries, oldest first. A `since` with no zone is UTC."""
        since = _with_timezone(since) if since else None
        wanted = {"owner": owner, "session_id": session_id, "server_id": server_id}
        wanted = {key: value for key, value in wanted.items() if value is not None}
        kinds = tuple(kinds or ())
        found: list[tuple[datetime, dict[str, Any]]] = []
        missing = limit
        with ExitStack() as files:
            for time, entry in _parse_entries(self._newest_lines(files)):
                # A delayed entry is older than its neighbours, so it never ends the search.
                in_order = not entry.get("delayed")
                if missing <= 0 or (since and in_order and since - time > _MAX_DISORDER):
                    break
                if (since and time < since) or (kinds and entry["kind"] not in kinds):
                    continue
                if wanted.items() <= entry.items():
                    found.append((time, entry))
                    missing -= in_order
        found.reverse()  # Entries with the same time keep the order of their lines.
        found.sort(key=lambda pair: pair[0])
        return [entry for _, entry in found[-limit:]]

    def _prepare_details(self, details: dict[str, Any]) -> dict[str, Any]:
        """The details as JSON data, masked, within `MAX_ENTRY_BYTES`."""
        try:
            details = {f"detail_{key}" if key in _RESERVED else key: item for key, item in details.items()}
            # This first cut bounds the work of masking. It lies far beyond the text that is kept.
            data: dict[str, Any] = _cut(details, 2 * MAX_ENTRY_BYTES, 1000)
            if self._redact:
                data = mask_all(data)
            if len(_encode(data)) <= MAX_ENTRY_BYTES:
                return data
            for chars, items in _CUTS:
                shorter = {key: _cut(item, chars, items) for key, item in data.items()}
                if len(_encode(shorter)) <= MAX_ENTRY_BYTES:
                    return shorter
        except Exception as error:
            return {"…": f"details left out: {type(error).__name__}"}
        return {"…": "details left out: too large"}

    @contextmanager
    def _locked(self, wait: float) -> Iterator[None]:
        with lock_at_once(self._lock_path) as is_locked:
            if is_locked:
                yield
                return
        if not self._folder.is_dir():
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._file_lock.acquire(timeout=wait, poll_interval=0.001):
            yield

    def _write_backlog(self, wait: float) -> None:
        with self._locked(wait):
            with open(self._path, "a+b", buffering=0, opener=_open_private) as file:
                if file.seek(0, os.SEEK_END):
                    file.seek(-1, os.SEEK_END)
                    if file.read(1) != b"\n":
                        file.write(b"\n")
                while self._backlog:
                    # A line that lacks only its newline is readable, and the next write ends it.
                    if file.write(self._backlog[0]) < len(self._backlog[0]) - 1:
                        raise OSError("the disk is full")
                    self._backlog.popleft()
                full = file.tell() >= MAX_FILE_BYTES
            if full:
                self._rotate()

    def _end_outage(self) -> None:
        self._lost = 0
        atexit.unregister(self.flush)

    def _rotate(self) -> None:
        old = self._old_files()
        # Windows refuses while a reader has the file open. The next write tries again.
        with suppress(OSError):
            self._path.rename(self._folder / f"ledger-{old[0][0] + 1 if old else 1:06}.jsonl")
            for _, path in old[OLD_FILES_KEPT - 1 :]:
                path.unlink()

    def _old_files(self) -> list[tuple[int, Path]]:
        """The rotated files with their numbers, newest first."""
        try:
            matches = [re.fullmatch(r"ledger-([0-9]+)\.jsonl", name) for name in os.listdir(self._folder)]
        except OSError:
            return []
        return sorted(((int(match[1]), self._folder / match[0]) for match in matches if match), reverse=True)

    def _newest_lines(self, files: ExitStack) -> Iterator[bytes]:
        """Every line as of now, newest first. `files` closes what this opens."""
        opened: list[tuple[BinaryIO, os.stat_result]] = []

        def add(path: Path) -> None:
            with suppress(OSError):
                file = files.enter_context(path.open("rb"))
                status = os.fstat(file.fileno())
                # The current file may have been rotated since it was opened.
                if not any(os.path.samestat(status, other) for _, other in opened):
                    opened.append((file, status))

        with self._mutex:
            backlog = list(self._backlog)
            add(self._path)
            for _, path in self._old_files():
                add(path)
        return chain(reversed(backlog), *(_lines_backwards(file, status.st_size) for file, status in opened))


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _encode(entry: dict[str, Any]) -> bytes:
    # A lone surrogate becomes a backslash escape, which is also how JSON spells it.
    text = json.dumps(entry, ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", errors="backslashreplace") + b"\n"


def _cut(data: Any, chars: int, items: int, depth: int = 8) -> Any:
    """A copy that JSON can hold, with `…` wherever something is left out."""
    if isinstance(data, str):
        return data if len(data) <= chars else data[:chars] + "…"
    if data is None or isinstance(data, int) or (isinstance(data, float) and math.isfinite(data)):
        return data
    if not isinstance(data, dict | list | tuple | set | frozenset):
        return _cut(str(data), chars, items)
    if depth == 0:
        return "…"
    more = len(data) - items
    if isinstance(data, dict):
        pairs = islice(data.items(), items)
        table = {_cut(str(key), chars, items): _cut(item, chars, items, depth - 1) for key, item in pairs}
        return table | {"…": f"{more} more"} if more > 0 else table
    kept = [_cut(item, chars, items, depth - 1) for item in islice(data, items)]
    return [*kept, f"… {more} more"] if more > 0 else kept


def _lines_backwards(file: BinaryIO, end: int) -> Iterator[bytes]:
    """The lines before `end`, last first."""
    rest = b""
    while end > 0:
        start = max(0, end - _BLOCK_BYTES)
        file.seek(start)
        # No entry is as long as a block, so garbage without newlines need not pile up.
        rest, *lines = (file.read(end - start) + rest[:_BLOCK_BYTES]).split(b"\n")
        yield from reversed(lines)
        end = start
    yield rest


def _parse_entries(lines: Iterable[bytes]) -> Iterator[tuple[datetime, dict[str, Any]]]:
    """Each line that is an entry of this version, with its time."""
    for line in lines:
        try:
            entry = json.loads(line)
            time = _with_timezone(datetime.fromisoformat(entry["time"]))
        except (ValueError, TypeError, KeyError, RecursionError):
            continue
        if entry.get("v") == VERSION and all(key in entry for key in _ENVELOPE):
            yield time, entry


def _with_timezone(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)
