"""What a programmer of C++ or Rust would type, on each debugger."""

import subprocess

import pytest

from tests.support import needs
from tests.support.agent import PROGRAMS, at, connected, values

pytestmark = pytest.mark.anyio

SOURCES = {"c++": PROGRAMS / "cpp" / "expressions.cpp", "rustc": PROGRAMS / "rust" / "expressions.rs"}
SHARED = {
    'word == "apple" && view != "pear"': "true",
    "word == same": "true",
    'word < "banana"': "true",
    'word.starts_with("ap") && !word.ends_with("x")': "true",
    "numbers[i] * 2 + numbers[0] / 2": "49",
    "-numbers[0] % 4": "-3",
    "-7 / 2": "-3",
    "-7 % 2": "-1",
    "queue[1]": "2.5",
    'ages["grace"]': "85",
    "users[0].home.city": '"London"',
    "users[0].state == State::Busy": "true",
    "seen.contains(5)": "true",
}
ANSWERS = {
    "c++": {
        'raw == "apple" && word == raw': "true",
        "word.size() + view.length() + strlen(raw)": "15",
        "blank.empty() && none.empty()": "true",
        "numbers.front() + numbers.back() + numbers.at(1) + pair[1]": "71",
        "none.size() - 1 > 5": "true",
        "word[0] == 'a'": "true",
        'word.find("z") == std::string::npos': "true",
        'ages.count("bob") || ages.find("ada") == ages.end()': "false",
        'names.at(1) == "one"': "true",
        "owned->age + shared->scores.size()": "38",
        "(*owned).name": '"ada"',
        "!nobody && owned != nullptr": "true",
        "nobody && nobody->age > 1": "false",
        "some.has_value() && *some == 5 && !nothing": "true",
        "ada.twice()": "72",
    },
    "rustc": {
        "word.len() + view.len() + slice.len() + ages.len()": "14",
        "blank.is_empty() && none.is_empty()": "true",
        "numbers.last()": "Some(33)",
        "numbers.get(9).is_none() && numbers.contains(&22)": "true",
        'ages.contains_key("bob")': "false",
        'ages.get("ada") == Some(&36)': "true",
        "owned.age + shared.age + lent.age": "108",
        "cell.borrow()[0]": "9",
        "some.is_some() && some.unwrap() == 5 && nothing == None": "true",
        'label.as_deref() == Some("hi") && failed.is_err()': "true",
        'pair.0 == 4 && pair.1 == "four" && ratio == 0.1': "true",
    },
}
ERRORS = {
    "numbers[3]": "the length is 3 but the index is 3",
    'ages["bob"]': 'the map has no key "bob"',
    "word.shout()": 'shout() cannot be called here; use s == "a"',
    "users[0].nmae": "has no member nmae (it has name, home",
}


@pytest.fixture(scope="module", params=SOURCES)
def program(request, tmp_path_factory):
    compiler = request.param
    made = tmp_path_factory.mktemp("built") / "expressions"
    flags = ["-std=c++17"] if compiler == "c++" else ["-Awarnings"]
    subprocess.run([needs.program(compiler), "-g", *flags, SOURCES[compiler], "-o", made], check=True)
    return compiler, made


@pytest.fixture(params=["gdb", "lldb-dap", "codelldb"])
def adapter(request, home):
    needs.debugger(request.param)
    return request.param


async def said(agent, expression):
    answer = (await agent.raw("evaluate", expression=expression, format="json")).structured_content
    return answer["error"]["message"] if "error" in answer else answer["value"]


async def test_expressions_and_conditions_read_strings_and_containers(program, adapter):
    compiler, made = program
    source = SOURCES[compiler]
    async with connected() as agent:
        stops = [at(source, "ready"), f'{at(source, "visit")} if name == "b"']
        await agent.snap("launch", program=made, adapter=adapter, breakpoints=stops)
        wanted = SHARED | ANSWERS[compiler]
        assert {text: await said(agent, text) for text in wanted} == wanted
        for text, error in ERRORS.items():
            assert error in await said(agent, text)
        assert await agent.value("ages.size()" if compiler == "c++" else "ages.len()") == "2"
        for name in ("ada", "users[0]", "owned", *["shared"] * ((compiler, adapter) != ("rustc", "gdb"))):
            whole = await agent.value(name)
            assert all(part in whole for part in ("London", "1815", "36"))
        user = await agent("evaluate", expression="users[0]")
        assert (
            values((await agent("variables", variables_ref=user["variables_ref"]))["variables"])["age"]
            == "36"
        )

        await agent("breakpoints", remove=[1])
        assert values(await agent.snap("continue"))["round"] == "2"
        assert (await agent.snap("continue"))["state"] == "terminated"


async def test_when_compares_strings_and_says_if_it_never_could(program, adapter):
    compiler, made = program
    asked = {
        "program": made,
        "adapter": adapter,
        "at": at(SOURCES[compiler], "visit"),
        "expressions": ["round"],
    }
    async with connected() as agent:
        found = await agent.text("@trace_values", **asked, when='name == "a"', expect='name.starts_with("a")')
        failed = await agent.text("@trace_values", **asked, when='nmae == "a"')
    assert "2 hits" in found
    assert "round: 1, 3" in found
    assert failed.startswith("when could not be evaluated")
