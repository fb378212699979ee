"""Whether one `profile` call finds slowdowns and leaks that released packages have since fixed.

`python benchmarks/slowdowns.py [CASE...]` runs some of them, and prints the replies.
"""

import asyncio
import json
import sys
from collections.abc import Collection
from typing import Any

from _report import Report, Row, Unavailable
from _servers import Server, haltpoint
from slowdowns_corpus.cases import CASES, HEALTHY, Case
from slowdowns_corpus.projects import target
from unchanged_harness.environments import Unusable

FIRST, CHARACTERS = 3, 3_000


def _is_fixed_place(case: Case, hot: dict[str, Any]) -> bool:
    is_named = any(f".{hot['function']}".endswith(f".{each}") for each in case.functions)
    return hot["file"].endswith(case.file) and (is_named or hot["line"] in case.lines)


async def _profile(server: Server, **arguments: object) -> str:
    return (await server.call("profile", **arguments, timeout_ms=120_000)).text


async def _facts(server: Server, **arguments: object) -> dict[str, Any]:
    """The reply as JSON, if the program ran to its end."""
    reply: dict[str, Any] = json.loads(await _profile(server, **arguments, format="json"))
    if reply.get("exit_code") != 0 or "done" not in reply["output"]:
        raise RuntimeError(f"The program did not finish: {reply}")
    return reply


async def _try(server: Server, case: Case, tells: bool) -> tuple[bool, bool, str]:
    """Whether it was found, whether the fixed release was accused of it, and a line of the table."""
    asked = {"what": case.what} | ({"args": list(case.args)} if case.args else {})
    faulty, fixed = (target(case.program, case.package, each) | asked for each in (case.faulty, case.fixed))
    text, before = await _profile(server, **faulty), await _facts(server, **faulty)
    after = await _facts(server, **fixed)
    rank = next((n for n, hot in enumerate(before["hot"], 1) if _is_fixed_place(case, hot)), None)
    is_found = rank is not None and rank <= FIRST and len(text) < CHARACTERS
    is_accused = after["stands_out"] and _is_fixed_place(case, after["hot"][0])
    cells = (case.name, case.faulty, case.what, rank or "none", f"{len(text):,}", after["verdict"])
    line = f"| {' | '.join(map(str, cells))} |"
    print(f"{text}\n{line}\n" if tells else line, file=sys.stderr, flush=True)
    return is_found, is_accused, line


async def measure(rounds: int, names: Collection[str] = ()) -> Report:
    healthy = [(name, what) for name in HEALTHY if not names or name in names for what in ("time", "memory")]
    try:
        async with haltpoint() as server:
            tried = [
                await _try(server, each, bool(names)) for each in CASES if not names or each.name in names
            ]
            clean = [await _facts(server, **target(name), what=what) for name, what in healthy]
    except Unusable as error:
        raise Unavailable(str(error)) from error
    found, accused, lines = ([each[column] for each in tried] for column in range(3))
    rows = [
        Row(f"Not found, of {len(tried)}", "cases", found.count(False), at_most=0),
        Row("Fixed releases accused of the same place", "cases", accused.count(True), at_most=0),
        Row(f"Healthy runs accused, of {len(clean)}", "runs", sum(e["stands_out"] for e in clean), at_most=0),
    ]
    heading = [
        "| Case | Release | What | Rank | Characters | Verdict on the fixed release |",
        "|---" * 6 + "|",
    ]
    verdicts = [
        f"- {name}, {what}: {each['verdict']}" for (name, what), each in zip(healthy, clean, strict=True)
    ]
    return Report("", rows, ["\n".join([*heading, *map(str, lines)]), "\n".join(verdicts)])


if __name__ == "__main__":
    known = [*(case.name for case in CASES), *HEALTHY]
    if unknown := [name for name in sys.argv[1:] if name not in known]:
        sys.exit(f"There is no case {unknown[0]}. Use {', '.join(known)}.")
    report = asyncio.run(measure(1, sys.argv[1:] or known))
    print(report.text())
    sys.exit(report.missed)
