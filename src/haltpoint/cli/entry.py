"""Where the `haltpoint` command begins. `haltpoint debug` runs for each step, so it skips the framework."""

import sys


def main() -> None:
    words = sys.argv[1:]
    if words[:1] == ["debug"] and words[1:] and not {"-h", "--help"} & set(words[1:3]):
        from haltpoint.cli.forwarding import forward

        sys.exit(forward(words[1:]))
    from haltpoint.cli.main import main

    main()
