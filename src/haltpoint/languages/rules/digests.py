"""Telling whether a value has changed, where its text is cut."""

import hashlib
import re
from typing import NamedTuple

from haltpoint.core.frames import Variable
from haltpoint.dap.client import Refused
from haltpoint.dap.types import read_variable
from haltpoint.inside.native.digests import MAX_PARTS
from haltpoint.languages.rules.reader import StopReader

_CUT = re.compile(r"…|\.\.\.")
_MAX_REQUESTS = 6


class Digest(NamedTuple):
    state: str
    is_whole: bool
    """Otherwise a change may leave `state` as it is."""


async def _members(reader: StopReader, parent: Variable) -> tuple[list[Variable], int]:
    if not parent.indexed:
        return await reader.read_members(parent, 0, MAX_PARTS)
    # Unless it is asked for a page, Delve lists only the first 64 items.
    page = {"filter": "indexed", "start": 0, "count": min(parent.indexed, MAX_PARTS)}
    body = await reader.request("variables", variablesReference=parent.reference, **page)
    return [read_variable(each) for each in body.get("variables") or ()], parent.indexed


async def digest_members(reader: StopReader, variable: Variable) -> Digest:
    """From the debugger's texts. The members of one that is cut are listed, within a few requests."""
    state, waiting, left, is_whole = hashlib.sha256(), [variable], _MAX_REQUESTS, True
    while waiting:
        each = waiting.pop()
        state.update(ascii(each.value).encode())
        if not _CUT.search(each.value):
            continue
        if not (each.reference and left):
            is_whole = is_whole and each.value.endswith('"')  # The dots are then the string's own.
            continue
        left -= 1
        try:
            members, total = await _members(reader, each)
        except Refused:
            members, total = [], 1
        is_whole = is_whole and total <= len(members)
        waiting += members
    return Digest(state.hexdigest(), is_whole)
