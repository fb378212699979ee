"""What `futures` needs of gdb."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from typing import Any

import gdb

from . import futures
from .calls import offer
from .gdb_expressions import GdbValue
from .objects import Value


def block_on_variables() -> Iterator[Value]:
    """Those of this thread's frames in `block_on`, the innermost first."""
    frame = gdb.selected_frame()
    while frame:
        block = frame.block() if "::block_on" in (frame.name() or "").partition("<")[0] else None
        while block:
            yield from (GdbValue(each.value(frame)) for each in block if each.is_variable or each.is_argument)
            block = None if block.function else block.superblock
        frame = frame.older()


def _locals_of(function: Any) -> list[Any]:
    """The symbols in a function's block and those within it, less the ones of inlined calls."""
    found = {}
    for entry in function.function.symtab.linetable():
        if function.start <= entry.pc < function.end:
            block = gdb.block_for_pc(entry.pc)
            symbols: list[Any] = []
            while block.superblock != block.static_block:
                symbols = [] if block.function else symbols + list(block)
                block = block.superblock
            found.update({(each.name, each.line, str(each.type)): each for each in symbols})
    return list(found.values())


@functools.cache
def body_of(function: str, future: str) -> futures.Body | None:
    symbol = gdb.lookup_static_symbol(function) or gdb.lookup_global_symbol(function)
    if symbol is None:
        return None
    known = _locals_of(_function_at(int(symbol.value().address)))
    awaits = [(each.line, each.type.name or str(each.type)) for each in known if each.name == "__awaitee"]
    return futures.Body(symbol.symtab.fullname(), symbol.line, awaits)


def _function_at(address: int) -> Any:
    block = gdb.block_for_pc(address)
    while block.superblock != block.static_block:
        block = block.superblock
    return block


def as_type_of_local(value: Value, function: int, name: str) -> Value:
    """The value's memory, as the type of a local of the function at an address."""
    kind = next(each.type for each in _locals_of(_function_at(function)) if each.name == name)
    return GdbValue(value.native.address.cast(kind.pointer()).dereference())


@offer
def pending_futures() -> dict[str, Any]:
    return futures.pending(sys.modules[__name__])
