"""Unpacking a tar or zip archive, with nothing written outside the given folder.

tarfile's data filter would not do: Python before 3.11.4 lacks it, and it covers neither zip nor size.
"""

import os
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from haltpoint.core.errors import AdapterFailed

MAX_BYTES = 1 << 30
MAX_MEMBERS = 20_000
_MAX_LINK_BYTES = 4096


class _Member(NamedTuple):
    name: str
    kind: int
    """One of `stat.S_IFREG`, `S_IFDIR` and `S_IFLNK`, or something to refuse."""
    mode: int = 0
    size: int = 0
    content: IO[bytes] | None = None
    link: str = ""


def unpack(archive: Path, folder: Path) -> None:
    """Fills `folder`, which must not exist. After a failure it may hold a part of the archive."""
    folder.mkdir()
    try:
        _write_members(
            _zip_members(archive) if zipfile.is_zipfile(archive) else _tar_members(archive), folder.resolve()
        )
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, KeyError) as error:
        raise _refusal(f"it cannot be read ({str(error).splitlines()[0].rstrip(':')})") from None


def _write_members(members: Iterator[_Member], folder: Path) -> None:
    links: dict[Path, _Member] = {}
    total = 0
    for count, member in enumerate(members, 1):
        total += member.size
        if total > MAX_BYTES or count > MAX_MEMBERS:
            raise _refusal(f"it holds more than {MAX_BYTES >> 20} MB or {MAX_MEMBERS} files")
        parts = re.split(r"[/\\]", member.name)
        if not parts[0] or ".." in parts or ":" in member.name:
            raise _refusal(f"{member.name[:200]} lies outside its folder")
        path = folder.joinpath(*parts)
        if member.kind == stat.S_IFDIR:
            path.mkdir(parents=True, exist_ok=True)
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if member.kind == stat.S_IFLNK:
            links[path] = member
        elif member.content:
            with open(path, "wb") as file:
                shutil.copyfileobj(member.content, file)
            path.chmod(0o755 if member.mode & 0o111 else 0o644)
        else:
            raise _refusal(f"{member.name[:200]} is not a file, a folder or a link")
    # Links come last, so that nothing is written through one; and are checked together, as they chain.
    for path, member in links.items():
        if os.path.lexists(path):
            raise _refusal(f"{member.name[:200]} is both a link and a file or folder")
        path.symlink_to(member.link)
    for path, member in links.items():
        if os.path.isabs(member.link) or not Path(os.path.realpath(path)).is_relative_to(folder):
            raise _refusal(f"the link {member.name[:200]} points outside its folder")


def _zip_members(archive: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as opened:
        for each in opened.infolist():
            mode = each.external_attr >> 16
            kind = stat.S_IFDIR if each.is_dir() else stat.S_IFMT(mode) or stat.S_IFREG
            with opened.open(each) as content:
                link = os.fsdecode(content.read(_MAX_LINK_BYTES)) if kind == stat.S_IFLNK else ""
                data = content if kind == stat.S_IFREG else None
                yield _Member(each.filename, kind, mode, each.file_size, data, link)


def _tar_members(archive: Path) -> Iterator[_Member]:
    with tarfile.open(archive) as opened:
        for each in opened:
            if each.isdir() or each.issym():
                yield _Member(each.name, stat.S_IFDIR if each.isdir() else stat.S_IFLNK, link=each.linkname)
            else:
                # A hard link becomes a copy of the member that it names.
                size = opened.getmember(each.linkname).size if each.islnk() else each.size
                yield _Member(each.name, stat.S_IFREG, each.mode, size, opened.extractfile(each))


def _refusal(why: str) -> AdapterFailed:
    return AdapterFailed(f"The archive is refused: {why}.")
