"""Serves a recording on the standard streams."""

from haltpoint.bridges import dap_server
from haltpoint.bridges.replay.adapter import Replay
from haltpoint.core.errors import HaltpointError
from haltpoint.dap.types import Body


def main() -> None:
    events: list[tuple[str, Body]] = []
    replay = Replay(lambda event, body: events.append((event, body)))
    for request in dap_server.requests():
        try:
            dap_server.succeed(request, replay.answer(request["command"], request.get("arguments") or {}))
        except HaltpointError as error:
            dap_server.fail(request, str(error))
        except Exception as error:  # The recording is still there for the next request.
            dap_server.fail(request, f"{type(error).__name__}: {error}")
        for event in events:
            dap_server.announce(*event)
        events.clear()


if __name__ == "__main__":
    main()
