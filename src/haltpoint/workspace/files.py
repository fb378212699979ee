"""Reading a text file."""

import codecs
import os
import stat
from pathlib import Path

from haltpoint.core import text
from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.workspace.roots import shown

MAX_BYTES = 10 * 1024 * 1024

# A named pipe must not block the opening, and a link put there since the path was checked is not followed.
_FLAGS = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def read(path: Path, encoding: str | None = None) -> str:
    """The text, with `\\n` line ends, of a file whose path came from `roots.inside`."""
    data = read_bytes(path)
    if encoding is None:
        if (decoded := guess(data)) is None:
            raise BadRequest(f"{shown(path)} is binary ({len(data):,} bytes). If it is text, pass encoding.")
        return decoded
    try:
        name = codecs.lookup(encoding).name
        if name in ("punycode", "idna"):  # They take quadratic time.
            raise LookupError(name)
        if name == "utf-16" and not data.startswith(_WIDE_MARKS):
            name = _unmarked_utf16(data) or name
        return _with_newlines(data.decode(name).removeprefix("\ufeff"))
    except UnicodeDecodeError as error:
        raise BadRequest(
            f"{shown(path)} is not {encoding}: see byte {error.start:,}. Leave encoding out, or pass another."
        ) from None
    except (LookupError, ValueError):
        raise BadRequest(f"{encoding[:50]!r} is no text encoding. Use utf-8, ascii or utf-16.") from None


def read_bytes(path: Path) -> bytes:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise BadRequest(f"{shown(path)} is a folder. Call search_files to list it.")
        if not stat.S_ISREG(status.st_mode):
            raise BadRequest(f"{shown(path)} is a pipe, socket or device. Pass an ordinary file.")
        if status.st_size <= MAX_BYTES:
            with open(path, "rb", opener=lambda name, flags: os.open(name, flags | _FLAGS)) as file:
                data = file.read(MAX_BYTES + 1)
            if len(data) <= MAX_BYTES:
                return data
    except OSError as error:
        raise BadRequest(
            f"Cannot read {shown(path)[:300]}: {error.strerror}. Check the path, or call search_files."
        ) from None
    raise OverLimit(f"{shown(path)} is over the limit of 10 MB. Copy a part of it to a smaller file.")


def guess(data: bytes) -> str | None:
    """The text in the likeliest encoding; None if the data is binary."""
    if data.startswith(_WIDE_MARKS) or b"\0" not in data[:8000]:
        return text.decode(data)
    name = _unmarked_utf16(data)
    return _with_newlines(data.decode(name, "replace")) if name else None


def lines_of(content: str) -> list[str]:
    """The lines as editors number them: a form feed ends none."""
    return content.removesuffix("\n").split("\n") if content else []


def _unmarked_utf16(data: bytes) -> str | None:
    for name in ("utf-16-le", "utf-16-be"):
        sample = data[:2000].decode(name, "replace")
        is_mostly_ascii = sum(map(str.isascii, sample)) * 2 > len(sample)
        if is_mostly_ascii and all(each >= " " or each.isspace() for each in sample):
            return name
    return None


def _with_newlines(content: str) -> str:
    return content.replace("\r\n", "\n").replace("\r", "\n")
