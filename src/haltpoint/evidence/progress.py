"""Tells slow work from a busy loop, by whether the values that decide a loop's end move on."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise

from haltpoint.core.results import Record
from haltpoint.core.sources import source_lines
from haltpoint.inside.masking import mask_value
from haltpoint.languages.registry import outline

_EACH = re.compile(r"\bfor(?:each)?\b([^;]*?)(?:\b(?:in|of|range)\b|:(?![:=]))([^;]*)$|\|([\w, ]+)\|")
_ENDLESS = re.compile(r"\b(count|cycle|repeat)\(|\d\.\.\s*\{")
_EXIT = re.compile(r"\b(break|return|raise|throw|exit)\b")
_TEST = re.compile(r"\b(if|elif|elsif|unless|until|while)\b")
_COMPARISON = re.compile(
    r"(?:\b(?:while|until|if|for|and|or)\b|[(;&|])\s*([\w.]+)\s*(?:[!=]==?|[<>]=?)\s*(-?[\w.]+)\s*"
    r"(?=$|[):;{&|]|\b(?:and|or|do)\b)"
)
_COUNTED = re.compile(
    r"\bfor \(let (\w+)\b[^;]*; *\1 *(?:<=? *([\w.]+) *; *(?:\1\+\+|\+\+\1|\1 \+= [1-9]\d*)"
    r"|>=? *([\w.]+) *; *(?:\1--|--\1|\1 -= [1-9]\d*)) *\)"
)
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[+-]?\d+)?")
_SIZE = re.compile(r"\w*[\[(](\d+)[\])] [\[{(]")
_VALUE_CHARS = 30


class Series(Record):
    name: str
    texts: list[str]
    """Its value in each sample."""


class SampledFrame(Record):
    """A frame that lasted through the samples."""

    file: str
    lines: list[int]
    values: list[Series]
    loops: list[list[int]] | None = None
    """The first and last line of each loop around the lines, the outermost first, if the sender knows."""


def moving_value(frames: Sequence[SampledFrame]) -> str | None:
    """Words on a value that shows progress, if one does. The outermost frame comes first."""
    may_repeat = False
    """An outer loop may be starting the inner ones again and again."""
    for frame in frames:
        values = {each.name: [text for text, _ in groupby(each.texts)] for each in frame.values}
        for first, last in _loops(frame):
            lines = source_lines(frame.file)[first - 1 : last]
            if lines and _ENDLESS.search(lines[0]):
                lines = ["", *lines[1:]]
            each = _EACH.search(lines[0]) if lines else None
            if each:
                name = _next_item(each[1] or each[3] or "", each[2] or "", values, may_repeat)
            else:
                name = _nearing_exit(_exit_tests(lines), values, may_repeat)
                name = name or (None if may_repeat else _beside_a_counter(lines, values))
            if name:
                ends = (mask_value(name, values[name][index])[:_VALUE_CHARS] for index in (0, -1))
                return f"{name} went from {' to '.join(ends)}"
            may_repeat |= not each
    return None


def _loops(frame: SampledFrame) -> Sequence[Sequence[int]]:
    if frame.loops is not None or not frame.lines:
        return frame.loops or ()
    around = outline(frame.file).loops_around(min(frame.lines))
    return sorted(each for each in around if each[1] >= max(frame.lines))


def _changed_in(code: str, values: dict[str, list[str]]) -> list[str]:
    words = set(re.findall(r"[\w$]+", code))
    return [name for name, texts in values.items() if len(texts) > 1 and re.split(r"[.\[]", name)[0] in words]


def _next_item(targets: str, source: str, values: dict[str, list[str]], may_repeat: bool) -> str | None:
    """A loop over a collection gets on with each item, unless the collection grows."""
    if any(_trend(_sizes(values[name])) > 0 for name in _changed_in(source, values)):
        return None
    changed = _changed_in(targets, values)
    return next((name for name in changed if not may_repeat or _is_steady(values[name])), None)


def _exit_tests(lines: Sequence[str]) -> list[str]:
    """A loop's head, and the conditions that lead out of it."""
    guards = [
        line
        for index, line in enumerate(lines[1:], 1)
        if _TEST.search(line)
        and (index == len(lines) - 1 or any(map(_EXIT.search, lines[index : index + 3])))
    ]
    return [*lines[:1], *guards]


def _nearing_exit(tests: Sequence[str], values: dict[str, list[str]], may_repeat: bool) -> str | None:
    for test in tests:
        receding = {name for pair in _COMPARISON.findall(test) if _recedes(pair, values) for name in pair}
        for name in _changed_in(test, values):
            texts = values[name]
            is_new = len(set(texts)) == len(texts) and _trend(_sizes(texts)) <= 0
            if name not in receding and (_is_steady(texts) if may_repeat or _numbers(texts) else is_new):
                return name
    return None


def _beside_a_counter(lines: Sequence[str], values: dict[str, list[str]]) -> str | None:
    """V8 pauses a loop where its own counter is out of scope.

    If only the head changes that counter, towards a steady bound, any value that changes shows the rounds.
    """
    counted = _COUNTED.search(lines[0]) if lines else None
    if not counted or counted[1] in values or _changed_in(counted[2] or counted[3], values):
        return None
    body = "\n".join(lines)[counted.end() :]
    is_reset = re.search(rf"\b{counted[1]} *(\+\+|--|[-+*/]?=(?!=))|(\+\+|--){counted[1]}\b", body)
    return None if is_reset else next(iter(_changed_in(body, values)), None)


def _recedes(sides: Sequence[str], values: dict[str, list[str]]) -> bool:
    """Whether the two sides of a comparison are moving apart."""
    left, right = (_numbers(values.get(side, [side])) for side in sides)
    return bool(left and right) and abs(left[-1] - right[-1]) >= abs(left[0] - right[0])


def _is_steady(texts: Sequence[str]) -> bool:
    """Whether they are numbers that go one way only."""
    return _trend(_numbers(texts)) != 0


def _numbers(texts: Sequence[str]) -> list[float]:
    return [float(each) for each in texts] if all(map(_NUMBER.fullmatch, texts)) else []


def _sizes(texts: Sequence[str]) -> list[float]:
    return [float(found[1]) for found in map(_SIZE.match, texts) if found]


def _trend(numbers: Sequence[float]) -> int:
    """1 if they only rise, -1 if they only fall, else 0."""
    signs = {1 if later > earlier else -1 for earlier, later in pairwise(numbers) if later != earlier}
    return signs.pop() if len(signs) == 1 else 0
