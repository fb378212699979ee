"""An editor on debuggers whose threads, scopes and members differ most from Python's."""

import pytest

from tests.support.agent import connected, line_of
from tests.support.dap_editor import joined
from tests.support.languages import LANGUAGES

pytestmark = pytest.mark.anyio
CHOSEN = [next(each for each in LANGUAGES if each.adapter == name) for name in ("js-debug", "lldb-dap")]


@pytest.mark.parametrize("language", CHOSEN, ids=lambda each: each.id)
async def test_an_editor_reads_and_steps(language):
    language.require()
    source = language.source("shop")
    async with connected(**language.settings) as agent:
        await agent("launch", program=source, breakpoints=[language.at("shop", "rate")])
        async with joined(await agent("share", control=True)) as editor:
            stop = await editor.stop()
            assert (await editor("evaluate", expression="order.price", context="hover"))["result"] == "100"
            await editor("next", threadId=stop["threadId"])
            assert (await editor.stop())["frame"]["line"] == line_of(source, "rate") + 1
        assert "stepped over" in await agent.text("wait")
