"""Verdicts as Markdown."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence

from .judging import Difference, Verdict

_KINDS = {
    "changed": "Tests that changed",
    "whole_run": "Exit codes, output and failed calls",
    "false_claims": "False claims",
    "admitted": "Places that ran unseen, with no claim that they never did",
    "flaky": "Flaky: plain runs differ too",
    "set_apart": "Set apart, and changed",
}


def table(verdicts: Sequence[Verdict]) -> str:
    """A row for each tool and group of subjects."""
    groups = defaultdict(list)
    for verdict in verdicts:
        if not verdict.skipped:
            groups[verdict.tool, verdict.subject.partition("/")[0]].append(verdict)
    rows = [
        "Tool | Subjects | Runs | With a hit | Tests | Changed | Unchanged | Set apart, changed | Flaky"
        ' | Exit code, output or call | "Never" checked | False claims',
        " | ".join(["---"] * 12),
    ]
    for (tool, group), runs in sorted(groups.items()):
        tests = sum(each.tests for each in runs)
        count = {kind: sum(len(getattr(each, kind)) for each in runs) for kind in _KINDS}
        cells = [
            *(f"`{tool}`", group, len(runs), sum(bool(each.hits) for each in runs), f"{tests:,}"),
            *(count["changed"], f"{1 - count['changed'] / max(tests, 1):.2%}"),
            *(count["set_apart"], count["flaky"], count["whole_run"]),
            *(sum(each.nevers for each in runs), count["false_claims"]),
        ]
        rows.append(" | ".join(map(str, cells)))
    return "\n".join(f"| {row} |" for row in rows)


def differences(verdicts: Sequence[Verdict]) -> list[str]:
    """A paragraph for each kind, in which tools that saw the same share a line."""
    paragraphs = []
    for kind, title in _KINDS.items():
        tools = defaultdict(list)
        for verdict in verdicts:
            for what, summary in _lines(getattr(verdict, kind)):
                tools[verdict.subject, what, summary[:240]].append(verdict.tool)
        lines = [f"- {key[0]} `{key[1]}` ({', '.join(names)}): {key[2]}" for key, names in tools.items()]
        paragraphs += ["\n".join([f"{title}:", "", *lines])] if lines else []
    return paragraphs + [f"Skipped {each.subject}: {each.skipped}" for each in verdicts if each.skipped]


def explanation(verdict: Verdict) -> str:
    """Every difference in full, and the calls."""
    parts = [f"### {verdict.subject} under {verdict.tool}"]
    for kind, title in _KINDS.items():
        for each in getattr(verdict, kind):
            parts += [f"{title}: {each.what}: {each.summary}", textwrap.indent(each.detail, "    ")]
    return "\n".join([*parts, *(line[:2000] for line in verdict.story)])


def _lines(found: Sequence[Difference]) -> list[tuple[str, str]]:
    """The tests that a run did not get to make one line."""
    absent = [each for each in found if "became absent" in each.summary]
    lines = [(each.what, each.summary) for each in found if each not in absent]
    return lines + [(each.what, f"no result, for {len(absent)} tests from here") for each in absent[:1]]
