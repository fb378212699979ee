"""What a run did, read from the files that its own runner wrote."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

FAILED = ("failures", "errors")
_VARYING = {
    r"(?m)^Executing <.* took [\d.]+ seconds\n": "",  # asyncio's timing of a step, which any pause brings on
    r"0x[0-9a-fA-F]{6,}": "ADDRESS",
    r"\b\d+(\.\d+)? ?(s|ms|seconds)\b( \(\d+:\d\d:\d\d\))?": "TIME",
    r"(?<=duration_ms):? [\d.e-]+": " TIME",
    r"(?<=\(node:)\d+|(?<=pid=)\d+|\b\d{14,}\b": "ID",
    r"\btmp[a-z0-9_]{8}\b|@test_\d+_tmp|\bpytest-\d+\b": "TEMPORARY",
}


@dataclass(frozen=True)
class Result:
    """One test's."""

    status: str
    message: str = ""
    output: str = ""
    """Empty if the runner does not say which test printed what."""

    def is_like(self, other: "Result") -> bool:
        return (self.status, self.output) == (other.status, other.output)


ABSENT = Result("absent")


@dataclass(frozen=True)
class Outcome:
    exit_code: int | None
    tests: dict[str, Result]
    output: str
    """All that is not part of a test's result."""


def normalised(text: str, folder: Path) -> str:
    """Without the times, addresses, ids and temporary paths, which no two runs share."""
    text = text.replace(str(folder), "FOLDER")
    for pattern, word in _VARYING.items():
        text = re.sub(pattern, word, text)
    return text


def read_unittest(folder: Path) -> tuple[dict[str, Result], str]:
    output, start, results = _read(folder / "output"), 0, []
    for line in map(json.loads, _read(folder / "report").splitlines()):
        printed = normalised(_text(output[start : line["end"]]), folder)
        results.append((line["name"], Result(line["status"], line["message"], printed)))
        start = line["end"]
    return _by_name(results), _text(output[start:])


def read_junit(folder: Path) -> tuple[dict[str, Result], str]:
    statuses = {"failure": "failures", "error": "errors", "skipped": "skipped"}
    results = []
    for case in ElementTree.fromstring(_read(folder / "report") or b"<none/>").iter("testcase"):
        ends = (Result(statuses[each.tag], each.text or "") for each in case if each.tag in statuses)
        results.append((f"{case.get('classname')}.{case.get('name')}", next(ends, Result("passed"))))
    return _by_name(results), _text(_read(folder / "output"))


def read_tape(folder: Path) -> tuple[dict[str, Result], str]:
    """tape prints a test's title as a comment, and then a line for each assertion."""
    output, results = _text(_read(folder / "output")), []
    for title, body in re.findall(r"^# (.*)\n((?:(?!# ).*\n)*)", output, re.MULTILINE):
        if re.search(r"^not ok \d", body, re.MULTILINE):
            results.append((title, Result("failures", body[body.index("not ok") :])))
        elif re.search(r"^ok \d", body, re.MULTILINE):
            results.append((title, Result("passed")))
    return _by_name(results), output


def read_node_test(folder: Path) -> tuple[dict[str, Result], str]:
    output = _text(_read(folder / "output"))
    found = re.findall(r"^( *)(not )?ok \d+ - (.*)\n((?:\1  .*\n)*)", output, re.MULTILINE)
    results = [(title, Result("failures", body) if no else Result("passed")) for _, no, title, body in found]
    return _by_name(results), output


def _by_name(results: Iterable[tuple[str, Result]]) -> dict[str, Result]:
    """Tests of the same name are numbered."""
    seen: Counter[str] = Counter()
    named = {}
    for name, result in results:
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name} #{seen[name]}"] = result
    return named


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _text(data: bytes) -> str:
    return data.decode("utf-8", "backslashreplace")
