import asyncio
import collections
import enum
import functools
import io
import threading
import types
import weakref
from array import array

import pytest

from haltpoint.inside.preview import passing_exception_text, preview
from haltpoint.inside.probe.changes import fingerprint, is_same

CALLS = []
LOCAL = threading.local()
UNIT = "kg"
Colour = enum.Enum("Colour", "RED")


class Noisy:
    def __repr__(self):
        print("repr ran")
        CALLS.append(1)
        return "noisy"

    def __getattr__(self, name):
        CALLS.append(name)
        raise AttributeError(name)


class Part:
    def __repr__(self):
        return "<Part>"


def holder(show):
    value = type("Box", (), {"__repr__": show, "size": property(lambda self: len(self.items))})()
    vars(value).update(items=[1, 2], part=Part(), noisy=Noisy(), colour=Colour.RED, many=[0] * 5000)
    return value


@pytest.fixture(autouse=True)
def nothing_runs(capsys):
    CALLS.clear()
    yield
    assert (CALLS, capsys.readouterr().out) == ([], "")


@pytest.mark.parametrize(
    "show",
    [
        lambda self: f"{type(self).__name__}({self.items!r}, {self.part})",
        lambda self: "<%s %d %s>" % (self.__class__.__name__, self.size, UNIT),  # noqa: UP031
        lambda self: ", ".join(str(each) for each in self.items if each),
        lambda self: f"{len(self.many)} {self.colour.name} {getattr(self, 'absent', None)}",
        lambda self: f"{isinstance(self.part, Part)} {bool(self.part)} {self.part == self.part} {id(self)}",
    ],
)
def test_a_pure_repr_gives_its_own_text(show):
    value = holder(show)

    assert preview(value) == repr(value)


@pytest.mark.parametrize(
    "show",
    [
        lambda self: repr(self.noisy),
        lambda self: f"{[self.noisy]}",
        lambda self: self.noisy.anything,
        lambda self: setattr(self, "items", []) or "set",
        lambda self: str(self.many.pop()),
        lambda self: str(getattr(LOCAL, "rows", [])),
        lambda self: repr(self),
    ],
)
def test_any_other_repr_gives_way_to_the_attributes(show):
    value = holder(show)

    assert preview(value, 300).startswith("Box(items=[1, 2], part=<Part>, noisy=Noisy(), ")
    assert len(value.many) == 5000


def test_a_repr_that_consumes_its_data_consumes_a_copy():
    value = holder(lambda self: str(self.items.pop()))

    assert (preview(value), value.items) == ("2", [1, 2])


def test_native_reprs_do_not_reach_what_they_hold():
    noisy, loop = Noisy(), asyncio.new_event_loop()
    future = loop.create_future()
    future.set_result(noisy)
    loop.close()
    held = [
        functools.partial(print, noisy),
        slice(noisy),
        future,
        types.MappingProxyType(collections.OrderedDict(a=noisy)),
        weakref.ref(noisy),
        collections.UserList([noisy]),
        collections.ChainMap({1: noisy}),
    ]

    assert [preview(each) for each in held][:3] == [
        "partial(func=<function print>, args=(Noisy(),), keywords={})",
        "slice(None, Noisy(), None)",
        "<Future finished result=Noisy()>",
    ]
    assert preview(functools.partial(print, 1)) == repr(functools.partial(print, 1))
    assert "encoding='utf-8'" in preview(io.TextIOWrapper(io.BytesIO(), "utf-8"))


def test_a_passing_exception_is_worded_without_side_effects():
    class Pure(Exception):
        def __str__(self):
            return f"code {self.args[0]}"

    class Loud(Exception):
        def __str__(self):
            print("str ran")
            return "loud"

    errors = [Pure(7), Loud(7), KeyError("id"), ValueError(Noisy()), OSError(2, "gone", "a"), Exception()]

    assert list(map(passing_exception_text, errors)) == [
        "Pure: code 7",
        "Loud: 7 <str not run>",
        "KeyError: 'id'",
        "ValueError: Noisy() <str not run>",
        "FileNotFoundError: [Errno 2] gone: 'a'",
        "Exception",
    ]


@pytest.mark.parametrize(
    "value",
    [
        bytearray(500),
        array("i", [0] * 500),
        memoryview(bytearray(500)),
        [0] * 500,
        [Part()] * 500,
        dict.fromkeys(range(500), 0),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_change_in_the_middle_is_seen(value):
    before = fingerprint(value)
    assert is_same(before, fingerprint(value))

    value[250] = 1

    assert not is_same(before, fingerprint(value))
