"""Reports that went to a file: by `log_path`, or because a test runner keeps its tests' output."""

import contextlib
import os
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from haltpoint.core.sanitizers import ReportReader
from haltpoint.core.target import Launch
from haltpoint.languages.registry import LIBRARY_FOLDERS

_LOG_PATH = re.compile(r"""log_path=(?:"([^"]+)"|'([^']+)'|([^\s:,"';]+))""")
_BY_PROCESS = re.compile(r".+\.\d{2,8}(\.[a-z]{1,8})?")
_REWRITTEN = ("LastTest.log", "testlog.txt", "test-suite.log")
"""ctest's, Meson's and Automake's. Each run writes them anew, so they hold no earlier run's reports."""
_SCRIPTS = ("Makefile", "makefile", "GNUmakefile", "CTestTestfile.cmake")
_MAX_ENTRIES, _MAX_FILES, _MAX_CHUNKS, _CHUNK = 5000, 50, 64, 1 << 20


def read_logs(reader: ReportReader, target: Launch, since: float, searches: bool) -> None:
    """Feeds the logs written after `since`. `searches` also looks through the working folder."""
    prefixes = [target.cwd / each for each in _log_paths(target)]
    found = [
        entry
        for prefix in prefixes
        for entry in _listed(prefix.parent)
        if entry.name.startswith(f"{prefix.name}.")
    ]
    if searches:
        found += [e for e in _below(target.cwd) if e.name in _REWRITTEN or _BY_PROCESS.fullmatch(e.name)]
    for path in islice(dict.fromkeys(each.path for each in found if _is_fresh(each, since)), _MAX_FILES):
        for chunk in islice(_chunks(Path(path)), _MAX_CHUNKS):
            reader.feed(chunk)
        reader.finish()


def _log_paths(target: Launch) -> set[str]:
    texts = [text for name, text in target.environment().items() if name.endswith("SAN_OPTIONS")]
    if target.command:
        scripts = [target.cwd / word for word in (*target.command[:4], *_SCRIPTS) if len(word) < 200]
        texts += [*target.command, *(next(_chunks(each), "") for each in scripts if os.path.isfile(each))]
    return {"".join(groups) for text in texts for groups in _LOG_PATH.findall(text)}


def _chunks(path: Path) -> Iterator[str]:
    with contextlib.suppress(OSError), path.open(encoding="utf-8", errors="replace") as file:
        while chunk := file.read(_CHUNK):
            yield chunk


def _is_fresh(entry: os.DirEntry[str], since: float) -> bool:
    with contextlib.suppress(OSError):
        return entry.is_file() and entry.stat().st_mtime >= since
    return False


def _listed(folder: Path | str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError, ValueError), os.scandir(folder) as entries:
        return list(islice(entries, 4 * _MAX_ENTRIES))
    return []


def _below(root: Path) -> list[os.DirEntry[str]]:
    """The nearest first, as far as a quick walk gets."""
    found: list[os.DirEntry[str]] = []
    folders = deque([str(root)])
    while folders and len(found) < _MAX_ENTRIES:
        for entry in _listed(folders.popleft()):
            found.append(entry)
            is_own = entry.name[0] != "." and entry.name not in LIBRARY_FOLDERS
            if is_own and entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
    return found
