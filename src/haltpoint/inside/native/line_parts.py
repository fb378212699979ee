"""Tells a new pass of a line from a later part of the same pass.

A breakpoint has a location in each block that its line has code in, and a macro such as `println!` makes
several blocks. Within one frame a pass goes through them in the order of their addresses.
"""

from __future__ import annotations

_MAX_FRAMES = 10_000
_last_addresses: dict[object, int] = {}


def is_later_part(key: object, address: int) -> bool:
    """Notes a hit. `key` tells one breakpoint in one frame of one thread from any other."""
    last = _last_addresses.pop(key, address)
    _last_addresses[key] = address
    if len(_last_addresses) > _MAX_FRAMES:
        del _last_addresses[next(iter(_last_addresses))]
    return address > last
