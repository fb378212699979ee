"""The entry point of the `haltpoint` command. `haltpoint debug` runs for each step, so it skips click."""

import os
import sys


def main() -> None:
    words = sys.argv[1:]
    if words[:1] == ["debug"] and words[1:] and not {"-h", "--help"} & set(words[1:3]):
        from haltpoint.cli.forwarding import forward

        sys.exit(forward(words[1:]))
    from haltpoint.cli.loading import TOOL_COMMANDS, begin_loading, run_and_leave

    is_one_call = bool(words) and words[0] in TOOL_COMMANDS
    if sys.platform == "linux" and is_one_call and os.environ.get("HALTPOINT_RESIDENT_SECONDS"):
        from haltpoint.cli.resident import run_in_helper

        if (code := run_in_helper(words)) is not None:
            sys.exit(code)
    if sys.platform == "win32":
        # A pipe would get the local code page, which lacks most of what programs print.
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    begin_loading()
    if is_one_call or words[:1] in (["-h"], ["--help"]):
        run_and_leave(lambda: _call_once(words))
    else:
        _run_command()


def _call_once(words: list[str]) -> None:
    from haltpoint.cli.loading import prepare_one_call

    prepare_one_call(runs_program=not {"-h", "--help"} & set(words[:2]))
    _run_command()


def _run_command() -> None:
    from haltpoint.cli.main import main

    main()
