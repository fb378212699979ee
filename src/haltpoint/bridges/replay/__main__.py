"""Serves a recording on the standard streams."""

from haltpoint.bridges import dap_server
from haltpoint.bridges.replay.adapter import Replay
from haltpoint.core.errors import HaltpointError


def main() -> None:
    replay = Replay(dap_server.defer_event)
    for request in dap_server.requests():
        try:
            dap_server.succeed(request, replay.answer(request["command"], request.get("arguments") or {}))
        except HaltpointError as error:
            dap_server.fail(request, str(error))
        except Exception as error:  # The recording is still there for the next request.
            dap_server.fail(request, f"{type(error).__name__}: {error}")
        dap_server.send_deferred()


if __name__ == "__main__":
    main()
