import array
import collections
import dataclasses
import datetime
import enum
import functools
import os
import shutil
import subprocess
import types
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from haltpoint.inside import preview as module
from haltpoint.inside.guarded import attributes
from haltpoint.inside.preview import preview

SECRET = "ghp_" + "a1B2" * 9
WORD = "hunter" + "2"

Point = collections.namedtuple("Point", "x y")
Colour = enum.Enum("Colour", "RED")


@dataclasses.dataclass
class Login:
    user: str
    password: str = ""
    hidden: int = dataclasses.field(default=0, repr=False)


class Plain:
    def __init__(self, **fields):
        self.__dict__.update(fields)


VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text("ab'\"\n\\é😀") | st.binary(max_size=30),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text("ab"), inner),
    max_leaves=15,
)


@settings(derandomize=True, database=None, deadline=None)
@given(VALUES, st.integers(40, 200))
def test_plain_data_is_its_repr_if_that_fits_and_is_marked_as_cut_if_not(value, limit):
    text = preview(value, limit)

    if len(repr(value)) <= limit:
        assert text == repr(value)
    else:
        assert "…" in text
        assert len(text) <= limit


@pytest.mark.parametrize(
    "value",
    [
        Point(1, 2),
        Colour.RED,
        Login("ada"),
        KeyError("id"),
        set(),
        frozenset({1}),
        bytearray(b"a"),
        array.array("i", [1]),
        collections.deque([1], maxlen=2),
        collections.defaultdict(list, a=[1]),
        collections.Counter("abb"),
        datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC),
        Path("a"),
        types.MappingProxyType({1: 2}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_standard_values_read_as_python_shows_them(value):
    assert preview(value) == repr(value)


@pytest.mark.parametrize(
    ("make", "size"),
    [
        (lambda: "x" * 10_000_000, "(10000000 chars)"),
        (lambda: bytes(10_000_000), "(10000000 bytes)"),
        (lambda: [0] * 1_000_000, "list[1000000]"),
        (lambda: dict.fromkeys(range(100_000)), "dict[100000]"),
        (lambda: 1 << 1_000_000, "1000001 bits"),
    ],
)
def test_huge_value_is_cut_and_gives_its_size(make, size):
    text = preview(make(), 60)

    assert size in text
    assert len(text) <= 60


def test_long_field_leaves_room_for_the_others():
    assert preview(Plain(body="x" * 5000, status=404)).endswith("(5000 chars), status=404)")


def test_cycles_are_marked_and_shared_values_are_not():
    shared = [1]
    node = Plain(items=[shared, shared])
    node.items += [node, node.items]

    assert preview(node) == "Plain(items=[[1], [1], Plain(…), […]])"


def test_deep_and_explosive_nesting_is_bounded():
    value = []
    for _ in range(500):
        value = [value, value]

    text = preview(value, 300)

    assert text.startswith("list[2] [list[2] [")
    assert len(text) <= 300


def test_no_hook_of_a_hostile_value_runs():
    calls = []

    def trap(*arguments):
        calls.append(1)
        raise RuntimeError

    hooks = dict.fromkeys(
        ["__getattribute__", "__len__", "__iter__", "__getitem__", "__eq__", "__bool__"], trap
    )
    meta = type("Meta", (type,), hooks)
    record = meta("Record", (), {**hooks, "__class__": property(trap), "__slots__": ("x", "unset")})()
    object.__setattr__(record, "x", 1)
    values = [record, meta("Items", (list,), hooks)([1]), meta("Text", (str,), hooks)("a")]

    assert preview(values) == "[Record(x=1), Items([1]), 'a']"
    assert attributes(record) == [("x", 1)]
    assert calls == []


def test_iterators_are_not_consumed():
    numbers, squares = iter([1, 2]), (n * n for n in [3])

    assert preview([numbers, squares]) == "[<list_iterator>, <generator <genexpr>>]"
    assert [*numbers, *squares] == [1, 2, 9]


@pytest.mark.parametrize("error", [ValueError, SystemExit, KeyboardInterrupt])
def test_failing_repr_falls_back_to_the_attributes(error):
    class Broken(Plain):
        def __repr__(self):
            raise error

    assert preview(Broken(x=1)) == "Broken(x=1)"


def test_endless_repr_is_not_run():
    class Endless(Plain):
        def __repr__(self):
            while True:
                pass

    assert preview(Endless(x=1)) == "Endless(x=1)"


def test_custom_repr_is_put_on_one_line_without_addresses_or_secrets():
    class Client:
        def __repr__(self):
            return f"<Client at 0x7f00;\n   {SECRET}\x1b>"

    assert preview(Client()) == r"<Client; [masked]\x1b>"


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (WORD, "password"),
        (WORD.encode(), "password"),
        ([WORD], "passwords"),
        (Login("ada", WORD), ""),
        ({"db": {"password": WORD}}, ""),
        ([("password", WORD)], ""),
        (["--password", WORD], ""),
        ({type("Header", (str,), {})("password"): WORD}, ""),
        ({b"password": WORD.encode()}, ""),
        ([(b"authorization", WORD.encode())], ""),
    ],
)
def test_secrets_are_masked_by_name_unless_masking_is_off(monkeypatch, value, name):
    assert preview(value, name=name) == repr(value).replace(WORD, "[masked]")

    monkeypatch.setattr(module, "redact", False)
    assert preview(value, name=name) == repr(value)


def test_cut_never_shows_the_start_of_a_secret():
    texts = [preview("x" * pad + " " + SECRET + " y" * 5000, 60) for pad in range(70)]

    assert "[masked]" in texts[0]
    assert [text for text in texts if "ghp" in text] == []


OTHER_PYTHON = """
import collections, dataclasses, enum, pathlib, sys
sys.path.insert(0, sys.argv[1])
from inside.preview import preview

@dataclasses.dataclass
class Login:
    password: str
    rows: list

class Own:
    def __repr__(self):
        return "own"

Point = collections.namedtuple("Point", "x")
print(preview([Point(1), enum.Enum("Colour", "RED").RED, pathlib.PurePosixPath("a"), Own()]))
print(preview(Login("x", [0] * 1000), 60).split(" [0")[0])
"""


@pytest.mark.parametrize("version", ["3.9", "3.10", "3.12", "3.13"])
def test_other_pythons_give_the_same_previews(version):
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    python = next(pyenv.glob(f"versions/{version}.*/bin/python"), None) or shutil.which(f"python{version}")
    if not python or Path(python).parent.name == "shims":
        pytest.skip(f"Python {version} is not installed")

    command = [python, "-I", "-B", "-c", OTHER_PYTHON, Path(module.__file__).parents[1]]

    assert subprocess.check_output(command, encoding="utf-8").splitlines() == [
        "[Point(x=1), <Colour.RED: 1>, PurePosixPath('a'), own]",
        "Login(password='[masked]', rows=list[1000]",
    ]


def test_a_mock_shows_its_calls():
    client = mock.MagicMock(return_value=3)
    assert preview(client) == "MagicMock(calls=[], return_value=3)"
    client(1)
    client.log_in("ann", password=WORD)
    calls = "[call(1), call.log_in('ann', password='[masked]')]"
    assert preview(client) == f"MagicMock(calls={calls}, return_value=3)"
    assert len(client.mock_calls) == 2


def test_a_wrapper_shows_its_own_fields_first():
    wrapper = functools.update_wrapper(Plain(), len)
    wrapper.hits = 2
    assert preview(wrapper).startswith("Plain(__wrapped__=<function len>, hits=2, ")
