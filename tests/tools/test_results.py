import json

import pytest

from haltpoint import Answer
from haltpoint.core.results import Inline, Json, Partial, Record, from_json, to_json
from haltpoint.core.settings import Settings
from haltpoint.tools.reply import make_reply
from haltpoint.tools.results import Facts
from tests.support.agent import PROGRAMS, at

pytestmark = pytest.mark.anyio


class Point(Record):
    x: int | None
    y: int = 0


class Shape(Partial):
    first: Inline[Point]
    others: list[Point] | None = None
    rest: Inline[Json] = None


def test_json_has_required_fields_always_and_inherited_ones_last():
    shape = Shape(Point(None), [], {"colour": "red"}, more="call again")
    assert json.dumps(to_json(shape)) == '{"x": null, "others": [], "colour": "red", "more": "call again"}'


def test_json_is_read_back_with_its_types():
    shape = from_json(Shape, {"x": 1, "others": [{"x": 2, "y": 3}], "colour": "red"})
    assert (shape.first.x, shape.others[0].y, shape.rest, shape.more) == (1, 3, {"colour": "red"}, None)


def test_text_goes_by_type_and_not_by_key():
    reply = make_reply(Facts({"source": "cache", "frames": 3}), {}, False, Settings())
    assert reply.text == "source: cache\nframes: 3"


def test_what_replaces_a_cut_page_is_masked_too():
    output = "ghp_" + "a1B2" * 9 + " x" * 500
    rest = {"output": lambda chars: {"output": output[:chars]}}
    assert (
        "ghp_" not in make_reply(Facts({"output": output}), rest, True, Settings(max_result_chars=300)).text
    )


async def test_answer_made_from_json_has_the_text_of_the_reply(agent):
    shop = PROGRAMS / "python" / "shop.py"
    await agent("launch", program=shop, breakpoints=[at(shop, "add")])
    for action in ("stack_trace", "scopes", "source", "threads", "breakpoints", "sessions", "output"):
        assert Answer(await agent(action)).text == await agent.text(action)


def test_answer_made_from_any_dict_has_text():
    assert Answer({"some_count": 2}).text == "some count: 2"
    assert Answer({"snapshot": {"session_id": "s1", "state": "stopped"}}).text == "s1 stopped"
