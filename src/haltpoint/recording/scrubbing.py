"""Masks the values in a recording's chunks that are secrets under another name, or at a later moment."""

import json
import re
import zlib
from functools import lru_cache
from typing import Any

from haltpoint.inside.masking import mask, mask_data

_STRING = re.compile(rb'"(?:[^"\\\n]|\\.)*+"')
_RECORD = re.compile(rb"(=\d+ \S+ |\.\d+ \d+ |[#T]\d+ )(.*)")


class Scrubber:
    """For one recording, once all of its secrets are remembered."""

    def __init__(self) -> None:
        self._is_secret = lru_cache(maxsize=50_000)(_holds_secret)

    def chunk(self, packed: bytes) -> bytes:
        """A compressed chunk, masked."""
        data = zlib.decompress(packed)
        found = {each for each in set(_STRING.findall(data)) if self._is_secret(each)}
        if not found:
            return packed
        lines = [
            line if found.isdisjoint(_STRING.findall(line)) else _line(line) for line in data.split(b"\n")
        ]
        return zlib.compress(b"\n".join(lines), 1)


def _holds_secret(quoted: bytes) -> bool:
    text = json.loads(quoted)
    return bool(mask_data(text, "value") != text)


def _line(line: bytes) -> bytes:
    record = _RECORD.fullmatch(line)
    if record is None:
        return line
    data = json.loads(record[2])
    if line.startswith(b"T"):
        data[2] = _value(data[2])
    elif not line.startswith(b"#"):
        data = _value(data)
    elif data[2] is not None:
        # A key that is merely spelt like a password stays, or its item could not be reached.
        data[2] = [key if isinstance(key, str) and mask(key) == key else _value(key) for key in data[2]]
        data[3] = list(map(_value, data[3]))
    return record[1] + json.dumps(data, separators=(",", ":")).encode()


def _value(data: Any) -> Any:
    match data:
        case str(text) if (masked := mask_data(text, "value")) != text:
            return ["t", "masked", repr(masked)]
        case ["b", str(text)] if (masked := mask_data(text, "value")) != text:
            return ["t", "masked", repr(masked.encode("latin-1"))]
        case ["t", kind, str(text)]:
            return ["t", kind, mask(text)]
    return data
