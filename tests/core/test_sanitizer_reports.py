"""The reader of sanitizers' reports, on text that is awkward."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from haltpoint.core.sanitizers import MAX_REPORTS, ReportReader, read_reports

FREED = """\
==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x6020 at pc 0x55 bp 0x7f sp 0x7e
READ of size 4 at 0x6020 thread T0
    #0 0x55 in Cart::total(int, char const*) /my work/cart.cpp:11:7
    #1 0x56  (/work/app+0x11c0) (BuildId: 12ab)

freed by thread T0 here:
    #0 0x57 in drop cart.cpp:5

SUMMARY: AddressSanitizer: heap-use-after-free cart.cpp:11 in total
"""


@given(st.integers(1, 80), st.sampled_from(["\n", "\r\n", "\n3: "]))
def test_pieces_and_line_endings_make_no_difference(size, ending):
    reader, text = ReportReader(), FREED.replace("\n", ending)
    for start in range(0, len(text), size):
        reader.feed(text[start : start + size])
    ((used, freed),) = [each.stacks for each in reader.finish()]
    assert (used.label, used.size, freed.label, freed.frames[0].line) == ("read", 4, "freed", 5)
    assert [(each.name, each.file, each.offset) for each in used.frames] == [
        ("Cart::total(int, char const*)", "/my work/cart.cpp", None),
        ("", None, "0x11c0"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "panic: runtime error: index out of range [3]",
        "    a_test.go:7: runtime error: integer divide by zero",
        "2024/01/02 10:11:12: runtime error: no such thing",
        "==7==LeakSanitizer has encountered a fatal error.",
    ],
)
def test_other_complaints_are_no_reports(text):
    assert read_reports(text) == []


def test_repeats_are_dropped_and_the_rest_is_bounded():
    assert len(read_reports(FREED * 50)) == 1
    many = "".join(f"a.c:{line}:1: runtime error: shift is too large\n" for line in range(1, 500))
    assert len(read_reports(many + FREED)) == MAX_REPORTS
    assert read_reports(many + FREED)[-1].tool == "AddressSanitizer"
