"""The action that opens a session to an editor."""

import json
from collections.abc import Iterator

from haltpoint.core.results import Json, Result
from haltpoint.tools.debug.tool import DEBUG
from haltpoint.tools.definition import Call
from haltpoint.tools.results import Message


class SharedSession(Result):
    port: int
    token: str
    control: bool
    config: Json

    @property
    def unmasked_keys(self) -> tuple[str, ...]:
        return ("token", "config")

    def lines(self) -> Iterator[str]:
        yield f"shared on 127.0.0.1:{self.port}, {'with control' if self.control else 'read-only'}"
        yield f"Give the user this launch.json entry: {json.dumps(self.config)}"


@DEBUG.action(control=True)
async def share(call: Call, control: bool = False, stop: bool = False) -> Result:
    """Let the user's editor watch this session over DAP. control also lets it step, resume, evaluate and set
    breakpoints; call again to change that. stop closes it."""
    from haltpoint.sharing.share import Share

    session = call.session
    if stop:
        call.unused("beside stop", control=control)
        if shared := Share.of(session):
            await shared.stop()
        return Message("no longer shared" if shared else "it was not shared")
    if session.state == "terminated":
        session.live("share")
    shared = await Share.open(session, control)
    return SharedSession(shared.port, shared.token, control, shared.config)
