"""Which lines and functions a plain run reached, according to coverage.py or V8."""

import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

_JS_STATEMENT = re.compile(r"\s+(return\b|throw\b|if \(|(const|let|var) \w+ = )")


@dataclass(frozen=True)
class Place:
    """A statement in a function."""

    file: str
    line: int
    ran: bool
    function: str
    function_ran: bool
    is_entry: bool
    """It stands for a function that can be asked for by its name."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def sample(places: Sequence[Place], chance: random.Random, ran: int, not_ran: int) -> list[Place]:
    """Up to that many places of each kind, those that ran first."""
    chosen = []
    for has_run, count in ((True, ran), (False, not_ran)):
        among = [place for place in places if place.ran == has_run]
        chosen += chance.sample(among, min(count, len(among)))
    return chosen


def entries(places: Sequence[Place]) -> list[Place]:
    """One place for each function whose name no other has."""
    found = [place for place in places if place.is_entry]
    names = Counter(place.function for place in found)
    return [place for place in found if names[place.function] == 1]


def from_coverage_py(report: Path, cwd: Path) -> list[Place]:
    places = []
    for name, measured in json.loads(report.read_text("utf-8"))["files"].items():
        file = (cwd / name).resolve()
        source = file.read_bytes().splitlines()
        for function, region in measured["functions"].items():
            # The body of `def f(): pass` is on a line that runs when the function is only defined.
            lines = [
                line
                for line in sorted(region["executed_lines"] + region["missing_lines"])
                if not re.match(rb"\s*(async def|def|class|@|\).*:)|.*\blambda\b", source[line - 1])
            ]
            ran = set(region["executed_lines"]).intersection(lines)
            is_nested = function.rpartition(".")[0] in measured["functions"].keys() - {""}
            has_name = not is_nested and function.count(".") < 2
            places += [
                Place(str(file), line, line in ran, function, bool(ran), has_name and line == lines[0])
                for line in lines
                if function
            ]
    return places


def from_v8(folder: Path, files: Sequence[Path]) -> list[Place]:
    """V8 writes a file for each process, with counts for nested ranges of UTF-16 code units."""
    copies = defaultdict(list)
    for report in folder.glob("*.json"):
        for script in json.loads(report.read_text("utf-8"))["result"]:
            copies[unquote(urlsplit(script["url"]).path)].append(script["functions"])
    places = []
    for file in files:
        source = file.read_bytes().decode("utf-8")
        offset, entered = 0, set()
        for number, line in enumerate(source.split("\n"), 1):
            at = offset + len(line) - len(line.lstrip())
            offset += len(line.encode("utf-16-le")) // 2 + 1
            if not (_JS_STATEMENT.match(line) and copies[str(file)]):
                continue
            counts, calls, around = 0, 0, []
            for functions in copies[str(file)]:
                inside = [
                    (each["endOffset"] - each["startOffset"], each["count"], index)
                    for index, function in enumerate(functions)
                    for each in function["ranges"]
                    if each["startOffset"] <= at < each["endOffset"]
                ]
                _, count, index = min(inside)
                whole = functions[index]["ranges"][0]
                counts += count
                # V8 leaves out what is defined within a function that was not called.
                around.append((whole["startOffset"], functions[index]["functionName"]))
                calls += whole["count"]
            start, name = max(around)
            is_entry = start not in entered and bool(name) and f"function {name}" in source
            entered.add(start)
            places.append(Place(str(file), number, counts > 0, name, calls > 0, is_entry))
    return places
