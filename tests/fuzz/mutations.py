"""Strategies that damage good samples. HALTPOINT_TEST_FUZZ=N tries N inputs for each test, unseeded."""

import copy
import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

_ASKED = os.environ.get("HALTPOINT_TEST_FUZZ")
fuzzed = settings(
    max_examples=int(_ASKED or 100),
    derandomize=not _ASKED,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)

AWKWARD = [
    *"\0\n\r\t \"'`\\/:;,.=#$%@!?*-+~(){}[]é²٣İ\u2028\ufeff\ud800\udc80",
    *(
        "",
        "0",
        "-1",
        "1e999",
        "9" * 30,
        "9" * 5000,
        "f" * 5000,
        "[" * 300,
        "~\0",
        "../",
        "\\u0000",
        "\\ud800",
    ),
]
_PLACES = st.integers(0, 10_000)


def _edited(sample, edits):
    for place, cut, piece in edits:
        # A multiplier spreads the small numbers that hypothesis prefers.
        at = place * 7919 % (len(sample) + 1)
        sample = sample[:at] + piece + sample[at + cut :]
    return sample


def _edits(pieces):
    return st.lists(st.tuples(_PLACES, st.sampled_from([0, 1, 2, 4, 8, 40]), pieces), max_size=4)


def texts(samples, words=()):
    """Samples with parts replaced, runs of the format's own words, and any text."""
    pieces = st.sampled_from([*words, *AWKWARD])
    damaged = st.builds(_edited, st.sampled_from(samples), _edits(pieces))
    return st.one_of(
        damaged, damaged.map(str), st.lists(pieces, max_size=12).map("".join), st.text(max_size=30)
    )


def binaries(samples):
    """Samples with bytes overwritten, which keeps their offsets, or cut short."""

    def overwritten(sample, edits, is_cut):
        damaged = _edited(sample, [(place, len(piece), piece) for place, _, piece in edits])
        return damaged[: edits[0][0] % len(sample)] if is_cut and edits else damaged

    extremes = st.sampled_from(
        [bytes(4), b"\xff" * 4, b"\xff" * 8, b"\xff\xff\xff\x7f", b"\x01", b"\x10\0\0\0"]
    )
    pieces = extremes | st.binary(min_size=1, max_size=4)
    return st.builds(
        overwritten, st.sampled_from(samples), _edits(pieces), st.sampled_from([False] * 9 + [True])
    )


def structures(samples, words=()):
    """JSON samples in which some values have been replaced by others, of any type."""
    text = st.sampled_from([*words, *AWKWARD])
    odd = st.sampled_from([None, True, False, 0, -1, 1.5, 10**30, [], {}, [[]], [None], [{}], {"": None}])
    simple = text | odd | st.tuples(text, text).map("".join)
    values = simple | st.lists(simple, max_size=2) | st.dictionaries(text, simple, max_size=2)

    def replaced(sample, edits):
        sample = copy.deepcopy(sample)
        for place, value in edits:
            slots = list(_slots(sample))
            holder, key = slots[place * 7919 % len(slots)]
            holder[key] = copy.deepcopy(value)
        return sample

    return st.builds(replaced, st.sampled_from(samples), st.lists(st.tuples(_PLACES, values), max_size=3))


def _slots(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _slots(holder[key])
