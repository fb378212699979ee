"""Errors that are plain objects with a captured stack, as chai 4's are, and so vitest 1's."""

import pytest

from tests.support import needs

pytestmark = pytest.mark.anyio

SOURCE = """
    function AssertionError(message) {
      this.message = message;
      Error.captureStackTrace(this);
    }
    Object.setPrototypeOf(AssertionError.prototype, Error.prototype);
    const error = new AssertionError("expected 'a' to be 100%");
    setTimeout(() => { THROW });
"""


async def test_a_stop_gives_the_message(agent, write):
    needs.debugger("js-debug")
    program = write("app.js", SOURCE.replace("THROW", "throw error"))
    stop = await agent.text("launch", program=program, stop_on_entry=False)
    assert "\nAssertionError: expected 'a' to be 100%\n" in stop


async def test_the_captured_stack_is_read(ask, write):
    needs.program("node")
    source = SOURCE.replace("THROW", "throw new Error('failed', { cause: error })")
    (cause,) = (await ask("diagnose", program=write("app.js", source)))["related"]
    assert cause["frames"][0]["file"].endswith("app.js")
