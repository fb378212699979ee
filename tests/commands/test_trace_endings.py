"""What a trace says of how its run ended."""

import pytest

from tests.support import needs

pytestmark = pytest.mark.anyio


async def test_a_test_file_that_cannot_be_imported_gives_its_error(ask, write):
    tests = write("test_it.py", "import not_installed\ndef test_it():\n    pass\n")
    answer = await ask("trace_call", test=f"{tests}::test_it", cwd=tests.parent, function="test_it")
    assert answer["ended"].endswith("ModuleNotFoundError: No module named 'not_installed'")


async def test_a_function_of_an_unwatched_program_is_not_said_to_be_never_called(ask, agent, write):
    source = write("check.c", "int parse(void) { return 0; }\nint main(void) { return parse(); }\n")
    script = f"{needs.program('cc')} check.c -o check && ./check; true"
    target = {"command": ["sh", "-c", script], "cwd": source.parent}
    called = await ask("trace_call", function="parse", **target)
    reached = await ask("trace_values", at=["parse"], **target)
    ended = await agent.text("launch", breakpoints=["parse"], **target)
    for said in (called["verdict"], reached["verdict"], ended.replace("never fired", "")):
        assert "`./check` ran unwatched" in said and "never" not in said
