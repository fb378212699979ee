"""A toolchain's command under another, such as `go test` under make, builds without the profiler."""

import json
from collections.abc import Container

from haltpoint.core.profiles import Measure
from haltpoint.languages import registry as languages
from haltpoint.process.tree import ProcessTree, Started
from haltpoint.session import unwatched

_LISTED = 3


def missed_notes(tree: ProcessTree, entered: Container[int | None], what: Measure) -> list[str]:
    """For each such command under which nothing was profiled, the call that would profile it."""
    own = [each for each in languages.LANGUAGES if each not in languages.JOINED]
    runs = [e for e in tree.started.values() if e.words and any(each.builds(e.words) for each in own)]
    tests = [each for each, _ in unwatched.test_commands(tree, entered)]
    missed = [each for each in (*runs, *tests) if not tree.has_under(each, entered)]
    return list(dict.fromkeys(_note(each, what) for each in missed))[:_LISTED]


def _note(process: Started, what: Measure) -> str:
    call = {"command": process.words, "cwd": process.folder} | ({} if what == "time" else {"what": what})
    return (
        f"What `{process.command}` ran was not profiled. Call profile {json.dumps(call, ensure_ascii=False)}"
    )
