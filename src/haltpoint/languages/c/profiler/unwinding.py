"""Follows a stack by the `.eh_frame` tables of ELF files, which optimised and stripped code has too.

Go has `.debug_frame` in their place, which differs only in how its entries are tied together.
"""

import bisect
import struct
import zlib
from typing import NamedTuple

_ENCODINGS = {0: "<Q", 2: "<H", 3: "<I", 4: "<Q", 10: "<h", 11: "<i", 12: "<q"}
_RELATIVE, _LOAD, _EXECUTABLE = 0x10, 1, 1
_COMPRESSED, _COMMON = 0x800, 0xFFFFFFFF
_ADVANCES = {2: "<B", 3: "<H", 4: "<I"}


class Rule(NamedTuple):
    """How to get from one instruction's frame to its caller's."""

    register: int
    offset: int
    """The register plus this is the caller's stack pointer."""
    saved: dict[int, int]
    """Where the caller's registers are kept, from its stack pointer."""
    link: int
    """The register of the return address."""
    is_outermost: bool


class _Common(NamedTuple):
    code_factor: int
    data_factor: int
    link: int
    encoding: int
    is_augmented: bool
    program: tuple[int, int]


class _Cursor:
    def __init__(self, data: bytes, at: int) -> None:
        self.data, self.at = data, at

    def fixed(self, form: str) -> int:
        self.at += (size := struct.calcsize(form))
        return int(struct.unpack_from(form, self.data, self.at - size)[0])

    def number(self, signed: bool = False) -> int:
        value, shift, byte = 0, 0, 0x80
        while byte & 0x80:
            byte = self.fixed("B")
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value - (1 << shift) if signed and byte & 0x40 else value

    def skip_block(self) -> None:
        size = self.number()
        self.at += size


class Tables:
    """Those of one 64-bit file. Addresses are the file's own."""

    def __init__(self, image: "bytes | memoryview") -> None:
        self._segments: list[tuple[int, int, int]] = []
        self._data, self._address = b"", 0
        self._functions: list[tuple[int, int, int, int, _Common]] = []
        self._rules: dict[int, Rule | None] = {}
        try:
            if image[:6] == b"\x7fELF\x02\x01":
                self._read_headers(image)
        except (struct.error, KeyError, IndexError, ValueError, zlib.error):
            pass  # What was read so far is of use.
        self._functions.sort()

    def address_of(self, offset: int) -> int:
        """From a position in the file."""
        return next((offset - at + to for at, size, to in self._segments if at <= offset < at + size), offset)

    def rule(self, address: int) -> Rule | None:
        if address not in self._rules:
            index = bisect.bisect(self._functions, (address + 1,)) - 1
            try:
                is_known = index >= 0 and address < self._functions[index][1]
                self._rules[address] = self._run(index, address) if is_known else None
            except (struct.error, IndexError):
                self._rules[address] = None
        return self._rules[address]

    def _read_headers(self, image: "bytes | memoryview") -> None:
        programs, sections, _, _, size, count, step, total, names = struct.unpack_from("<QQI6H", image, 32)
        for n in range(count):
            kind, flags, at, to, _, length = struct.unpack_from("<II4Q", image, programs + n * size)
            if kind == _LOAD and flags & _EXECUTABLE:
                self._segments.append((at, length, to))
        headers = [struct.unpack_from("<I4x4Q", image, sections + n * step) for n in range(total)]
        texts = headers[names][3]
        named = {
            bytes(image[texts + name : texts + name + 16]).split(b"\0")[0]: rest for name, *rest in headers
        }
        if b".eh_frame" in named:
            _, self._address, at, length = named[b".eh_frame"]
            self._data = bytes(image[at : at + length])
            self._index(0, is_debug=False)
        if b".go.buildinfo" in named and b".debug_frame" in named:
            flags, _, at, length = named[b".debug_frame"]
            data, first = bytes(image[at : at + length]), len(self._data)
            self._data += zlib.decompress(data[24:]) if flags & _COMPRESSED else data
            self._index(first, is_debug=True)

    def _index(self, first: int, is_debug: bool) -> None:
        at, commons = first, {}
        while at + 8 <= len(self._data):
            length, back = struct.unpack_from("<II", self._data, at)
            end = at + 4 + length
            if length and back == (_COMMON if is_debug else 0):
                commons[at] = self._common(at + 8, end)
            elif length:
                common = commons[first + back if is_debug else at + 4 - back]
                form = _ENCODINGS[common.encoding & 15]
                start, size = struct.unpack_from(form + form[1], self._data, at + 8)
                start += self._address + at + 8 if common.encoding & _RELATIVE else 0
                self._functions.append((start, start + size, at + 8 + 2 * struct.calcsize(form), end, common))
            at = end

    def _common(self, at: int, end: int) -> _Common:
        letters = self._data[at + 1 : self._data.index(0, at + 1)].decode("ascii")
        read, encoding = _Cursor(self._data, at + 2 + len(letters)), 0
        code_factor, data_factor, link = read.number(), read.number(True), read.number()
        size = read.number() if letters else 0
        start = read.at + size
        for letter in letters:
            given = read.fixed("B") if letter in "RLP" else 0
            if letter == "P":
                read.fixed(_ENCODINGS[given & 15])
            elif letter == "R":
                encoding = given
        return _Common(code_factor, data_factor, link, encoding, bool(letters), (start, end))

    def _run(self, index: int, address: int) -> Rule | None:
        """Runs DWARF's call frame instructions up to an address. None if they need an expression."""
        now, _, at, end, common = self._functions[index]
        own = _Cursor(self._data, at)
        if common.is_augmented:
            own.skip_block()
        register, offset, is_outermost = -1, 0, False
        saved: dict[int, int] = {}
        remembered: list[tuple[int, int, dict[int, int]]] = []
        for read, last in ((_Cursor(self._data, common.program[0]), common.program[1]), (own, end)):
            initial = dict(saved)
            while read.at < last and now <= address:
                code = read.fixed("B")
                kind, low = divmod(code, 64)
                if kind == 1 or code in _ADVANCES:
                    now += (low if kind else read.fixed(_ADVANCES[code])) * common.code_factor
                elif kind == 2 or code in (5, 17):  # offset
                    which = low if kind else read.number()
                    saved[which] = read.number(code == 17) * common.data_factor
                elif kind == 3 or code in (6, 7, 8):  # restore, undefined, same_value
                    saved.pop(which := low if kind else read.number(), None)
                    if code not in (7, 8) and which in initial:
                        saved[which] = initial[which]
                    is_outermost |= code == 7 and which == common.link
                elif code == 10:
                    remembered.append((register, offset, dict(saved)))
                elif code == 11:
                    register, offset, saved = remembered.pop()
                elif code in (12, 13, 14, 18, 19):  # def_cfa, of the register, the offset or both
                    register = read.number() if code in (12, 13, 18) else register
                    if code != 13:
                        offset = read.number(True) * common.data_factor if code > 14 else read.number()
                elif code == 15:
                    register = -1
                    read.skip_block()
                elif code in (9, 16, 20, 22):  # In another register, by an expression, or computed.
                    saved.pop(read.number(), None)
                    size = read.number()
                    read.at += 0 if code in (9, 20) else size
                elif code == 46:  # GNU_args_size
                    read.number()
                elif code not in (0, 45):  # nop, and ARM's mark of a signed return address
                    return None
        return Rule(register, offset, saved, common.link, is_outermost) if register >= 0 else None
