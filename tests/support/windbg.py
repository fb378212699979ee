"""Calling the machine-level tools."""

import json


class Windbg:
    def __init__(self, agent):
        self.agent = agent

    def __getattr__(self, tool):
        async def call(**arguments):
            result = await self.agent.raw(f"@{tool}", **arguments)
            assert not result.is_error, result.content[0].text
            self.notice = result.content[1].text if result.content[1:] else None
            return json.loads(result.content[0].text)

        return call

    async def fails(self, code, tool, /, **arguments):
        result = await self.agent.raw(f"@{tool}", **arguments)
        assert result.is_error, result.content[0].text
        error = json.loads(result.content[0].text)["error"]
        assert error["code"] == code, error
        return error["message"]
