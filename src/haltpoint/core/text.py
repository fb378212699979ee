"""Decoding text files, whichever editor or shell wrote them."""

import codecs
import re
from pathlib import Path

from haltpoint.core.errors import OverLimit

MAX_BYTES = 4 * 1024 * 1024

UNUSABLE = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")
"""Characters that no path or argument can hold. The other surrogates stand for non-UTF-8 bytes."""

# UTF-32 comes first: its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)


def byte_order_mark(data: bytes) -> tuple[bytes, str]:
    """The mark that the data starts with, and its encoding; with no mark, empty and UTF-8."""
    return next((each for each in _MARKS if data.startswith(each[0])), (b"", "utf-8"))


def decode(data: bytes) -> str:
    """The text, with `\\n` line ends: by its byte order mark, else as UTF-8, else as cp1252."""
    mark, encoding = byte_order_mark(data)
    try:
        text = data[len(mark) :].decode(encoding, "strict" if encoding == "utf-8" else "replace")
    except UnicodeDecodeError:
        text = data[len(mark) :].decode("cp1252", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path | str, limit: int = MAX_BYTES) -> str:
    """The file's decoded text. Raises `OverLimit` past `limit` bytes, and `OSError` if it is unreadable."""
    with open(path, "rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise OverLimit(f"{path} is larger than {limit:,} bytes. Check the path, or shorten the file.")
    return decode(data)


def byte_size(count: float) -> str:
    """Such as `640 B`, `48 kB` and `1.2 MB`."""
    for unit, size in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size * 0.9995:
            return f"{count / size:.{int(count < size * 9.95)}f} {unit}"
    return f"{count:.0f} B"
