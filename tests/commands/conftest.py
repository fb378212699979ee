from pathlib import Path

import pytest

from tests.support import needs

BUILD_MS = 110_000


@pytest.fixture
def ask(agent, tmp_path):
    """Calls a tool in the project."""

    def arguments(given):
        return {"cwd": tmp_path, **given}

    class Ask:
        async def __call__(self, tool, **given):
            return await agent(f"@{tool}", **arguments(given))

        async def launch(self, **given):
            return await agent.snap("launch", timeout_ms=BUILD_MS, **arguments(given))

        async def refusal(self, code, tool="diagnose", **given):
            return await agent.fails(code, tool if tool == "launch" else f"@{tool}", **arguments(given))

    return Ask()


@pytest.fixture
def runners():
    """The folder that CI installs the JavaScript and Python test runners in."""
    return Path(needs.variable("HALTPOINT_TEST_RUNNERS", "the set of test runners"))
