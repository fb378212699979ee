import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from haltpoint.core.errors import HaltpointError
from haltpoint.core.results import from_json, result_type
from haltpoint.core.settings import Settings
from haltpoint.tools.debug import DEBUG
from haltpoint.tools.parameters import read_arguments
from haltpoint.tools.reply import MAX_LINES, make_reply
from haltpoint.tools.results import Message
from haltpoint.tools.toolsets import TOOLSETS, tools_of
from tests.support.agent import connected

pytestmark = pytest.mark.anyio

QUICK = settings(max_examples=150, derandomize=True, database=None, deadline=None)


def read(action, **given):
    return read_arguments(given, DEBUG.actions[action].parameters, action)


def test_arguments_are_taken_as_clients_send_them():
    assert read(
        "launch", args='["a b", 3]', env='{"N": 1}', stop_on_entry="false", breakpoints="a.py:1", test=None
    ) == {
        "args": ["a b", "3"],
        "env": {"N": "1"},
        "stop_on_entry": False,
        "breakpoints": ["a.py:1"],
    }
    lines = read("set_breakpoints", file="a", lines=[3, "4", {"line": 5, "hitCondition": 2}])["lines"]
    assert [(each.line, each.hit_condition) for each in lines] == [(3, None), (4, None), (5, "2")]
    assert read("launch", stdin="", cwd="", expression="") == {"stdin": ""}
    assert read("launch", breakpoints="[id].py:3") == {"breakpoints": ["[id].py:3"]}


@pytest.mark.parametrize(
    ("action", "arguments", "words"),
    [
        ("lanch", {}, "Did you mean launch?"),
        ("launch", {"programm": "a.py"}, "Did you mean program?"),
        ("launch", {"stopOnEntry": True}, "Did you mean stop_on_entry?"),
        ("launch", {"program": "a.py", "module": "a"}, "not program and module"),
        ("launch", {"program": "nowhere.py"}, "no file"),
        ("continue", {"expression": "x"}, "no parameter expression"),
        ("evaluate", {}, "needs expression"),
        ("step_over", {"count": "many"}, "count"),
        ("step_over", {"count": 0}, "greater than"),
        ("set_breakpoints", {"file": "a", "lines": [{"line": 1, "condtion": "x"}]}, "condtion"),
        ("attach", {"connect": "nowhere"}, "host:port"),
        ("help", {"topic": "evalute"}, "Did you mean evaluate?"),
        ("ledger", {"ledger_since": "yesterday"}, "ISO 8601"),
    ],
)
async def test_bad_request_names_the_cause(agent, action, arguments, words):
    assert words in await agent.fails("bad_request", action, **arguments)


ANY_JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from(["[", "{", "[1]"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["line", "x"]), inner),
    max_leaves=5,
)


@QUICK
@given(st.sampled_from(list(DEBUG.parameters.values())), ANY_JSON)
def test_any_value_is_read_or_refused_by_name(parameter, value):
    try:
        parameter.read(value)
    except HaltpointError as error:
        assert parameter.name in str(error) or "arguments" in str(error)


def test_every_example_is_a_valid_call():
    for tool in tools_of(TOOLSETS).values():
        for action in tool.actions.values():
            if action.example or tool is DEBUG:  # `help` shows one for each of its actions.
                read = read_arguments(action.example, action.parameters, action.name)
                assert read.keys() == action.example.keys()
            assert action.help


def test_a_parameter_has_one_type_in_every_action():
    for action in DEBUG.actions.values():
        for name, parameter in action.parameters.items():
            assert parameter.schema() == DEBUG.parameters[name].schema(), (action.name, name)


async def test_schemas_suit_every_client(agent):
    for tool in (await agent.client.list_tools()).tools:
        text = json.dumps(tool.input_schema)
        assert not any(f'"{word}"' in text for word in ("anyOf", "oneOf", "allOf", "$ref", "const"))
        for schema in tool.input_schema["properties"].values():
            assert isinstance(schema["type"], str)
            assert ("items" in schema) == (schema["type"] == "array")


async def test_help_lists_the_actions_and_explains_one(agent):
    assert set(DEBUG.actions) <= {line.partition(":")[0] for line in (await agent.text("help")).splitlines()}
    explained = await agent.text("help", topic="evaluate")
    assert "expression (string, required)" in explained
    assert '"action": "evaluate"' in explained


@QUICK
@given(st.lists(st.integers(0, 3000), max_size=400), st.integers(200, 9000), st.booleans())
def test_a_reply_fits_its_budget_and_admits_a_cut(sizes, budget, as_json):
    listed = [{"name": f"v{index}", "value": "\udc80é\n" + "x" * size} for index, size in enumerate(sizes)]
    reply = make_reply(
        from_json(
            result_type({"variables": listed, "total": 0}), {"variables": listed, "total": len(listed)}
        ),
        {},
        as_json,
        Settings(max_result_chars=budget, redact_secrets=False),
    )
    assert len(reply.text.encode().decode()) <= budget
    assert reply.text.count("\n") < MAX_LINES
    if as_json:
        assert json.loads(reply.text) == reply.data
    if reply.text.count("x") < sum(sizes):
        assert "left out" in reply.text or "cut" in reply.text


def test_a_secret_is_masked_before_it_is_cut():
    token = "ghp_" + "a1B2" * 9
    for budget in range(100, 180):
        result = Message("x" * 40 + f" {token} " + "y" * 500)
        assert "ghp_" not in make_reply(result, {}, False, Settings(max_result_chars=budget)).text


async def test_a_kernels_key_is_hidden_in_errors_even_with_masking_off():
    async with connected(redact_secrets=False) as agent:
        assert "1.2.3.4" not in await agent.fails(
            "bad_request", "attach", process_id="net:port=5,key=1.2.3.4"
        )
        assert "1.2.3.4" not in await agent.text("ledger")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows takes such a name for one that does not exist")
@pytest.mark.parametrize("given", [{"test": "x" * 5000}, {"module": "json", "runtime": "x" * 5000}])
async def test_overlong_file_name_is_a_bad_request(agent, given):
    await agent.fails("bad_request", "launch", **given)
