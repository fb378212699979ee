"""Speaks DAP on the standard streams."""

import itertools
import os
import sys

from haltpoint.bridges.replay.adapter import Replay
from haltpoint.bridges.replay.expressions import Refusal
from haltpoint.bridges.replay.state import NotRecorded
from haltpoint.core.errors import HaltpointError
from haltpoint.dap.framing import Decoder, encode
from haltpoint.dap.types import Body

_STEPS = ("next", "stepIn", "stepOut", "stepBack")


def _answer(replay: Replay, command: str, arguments: Body) -> Body:
    try:
        if command in _STEPS:
            replay.step(command, arguments)
            return {"success": True}
        handle = getattr(replay, f"on_{command}", None)
        if handle is None:
            raise Refusal(f"A recording cannot do {command}.")
        return {"success": True, "body": handle(arguments)}
    except (Refusal, NotRecorded, HaltpointError) as error:
        return {"success": False, "message": str(error)}
    except Exception as error:  # An expression's own error, or a damaged recording.
        return {"success": False, "message": f"{type(error).__name__}: {error}"}


def main() -> None:
    events: list[Body] = []
    replay = Replay(lambda event, body: events.append({"type": "event", "event": event, "body": body}))
    decoder, numbers = Decoder(), itertools.count(1)
    while data := os.read(0, 1 << 16):
        for request in decoder.feed(data):
            heading = {"type": "response", "request_seq": request["seq"], "command": request["command"]}
            response = heading | _answer(replay, request["command"], request.get("arguments") or {})
            sys.stdout.buffer.write(
                b"".join(encode({"seq": next(numbers), **each}) for each in (response, *events))
            )
            sys.stdout.buffer.flush()
            events.clear()


if __name__ == "__main__":
    main()
