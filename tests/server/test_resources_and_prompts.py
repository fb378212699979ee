import asyncio
import json
import os
import sys

import mcp_types as types
import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import ResourcesListChanged

from tests.support.agent import PROGRAMS, connected, served

pytestmark = pytest.mark.anyio

ECHO = PROGRAMS / "python" / "echo.py"
OUTPUT = "haltpoint://sessions/s1/output"


async def read(agent, uri):
    return (await agent.client.read_resource(uri)).contents[0].text


async def test_sessions_ledger_and_output_with_updates(agent):
    await agent("launch", program=ECHO)
    assert OUTPUT in [each.uri for each in (await agent.client.list_resources()).resources]
    assert json.loads(await read(agent, "haltpoint://sessions"))["sessions"][0]["state"] == "stopped"
    assert json.loads(await read(agent, "haltpoint://ledger"))["entries"][0]["kind"] == "session_start"
    async with agent.client.listen(resource_subscriptions=[OUTPUT]) as updates:
        await agent("continue", timeout_ms=0)
        assert (await asyncio.wait_for(anext(aiter(updates)), 30)).uri == OUTPUT
    assert "None" in await read(agent, OUTPUT)


async def test_a_new_session_changes_the_list_of_resources(agent):
    async with agent.client.listen(resources_list_changed=True) as news:
        await agent("launch", program=ECHO)
        assert await asyncio.wait_for(anext(aiter(news)), 30) == ResourcesListChanged()


@pytest.mark.parametrize(("mode", "code"), [("legacy", -32002), ("2026-07-28", -32602)])
async def test_errors_have_the_codes_of_each_revision(mode, code):
    async with served(mode=mode) as agent:
        with pytest.raises(MCPError) as missing:
            await read(agent, OUTPUT)
        with pytest.raises(MCPError, match="cursor") as paged:
            await agent.client.list_tools(cursor="2")
    assert (missing.value.code, paged.value.code) == (code, -32602)


@pytest.mark.filterwarnings("ignore:resources/.*subscribe")
async def test_updates_for_older_clients():
    updated = asyncio.Event()

    async def hear(message):
        if isinstance(message, types.ResourceUpdatedNotification) and message.params.uri == OUTPUT:
            updated.set()

    async with served(mode="legacy", message_handler=hear) as agent:
        await agent("launch", program=ECHO)
        await agent.client.subscribe_resource(OUTPUT)
        await agent("continue", timeout_ms=0)
        await asyncio.wait_for(updated.wait(), 30)
        await agent.client.unsubscribe_resource(OUTPUT)


async def test_files_and_completion_keep_to_the_roots(write, tmp_path):
    inside, outside = write("root/my app.py", "print(1)\n"), write("root2/other.py", "")
    async with connected(workspace={"roots": [str(inside.parent)]}) as agent:
        assert await read(agent, inside.as_uri()) == "print(1)\n"
        with pytest.raises(MCPError, match=r"workspace\.roots"):
            await read(agent, outside.as_uri())
        found = await agent.client.complete(
            types.PromptReference(name="crash"), {"name": "program", "value": ".py"}
        )
        assert [os.path.basename(each) for each in found.completion.values] == ["my app.py"]


async def test_every_prompt_takes_its_arguments(agent):
    prompts = (await agent.client.list_prompts()).prompts
    assert [each.name for each in prompts] == ["crash", "failing_test", "hang", "wrong_value", "dump"]
    for prompt in prompts:
        given = {each.name: f"<{{{each.name}}}>" for each in prompt.arguments}
        text = (await agent.client.get_prompt(prompt.name, given)).messages[0].content.text
        assert all(value in text for value in given.values())
        with pytest.raises(MCPError, match="takes"):
            await agent.client.get_prompt(prompt.name, {})


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-11-25"])
async def test_revisions_with_a_handshake(revision):
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "haltpoint", "serve"], env=dict(os.environ)
    )
    client = types.Implementation(name="test", version="1")
    hello = types.InitializeRequestParams(
        protocol_version=revision, capabilities=types.ClientCapabilities(), client_info=client
    )
    async with stdio_client(command) as streams, ClientSession(*streams) as session:
        result = await session.send_request(types.InitializeRequest(params=hello), types.InitializeResult)
        assert result.protocol_version == revision
        await session.send_notification(types.InitializedNotification())
        reply = await session.call_tool("diagnose", {"program": str(PROGRAMS / "python" / "crash.py")})
        assert reply.content[0].text.startswith("exception: IndexError")


async def test_revision_without_a_handshake():
    async with served(mode="2026-07-28") as agent:
        assert (await agent.snap("launch", program=ECHO))["stop_reason"] == "entry"
        assert agent.client.protocol_version == "2026-07-28"
