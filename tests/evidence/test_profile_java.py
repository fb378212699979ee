"""Java's profiles, from real recordings."""

import subprocess

import pytest

from haltpoint.adapters import jdk
from tests.support import needs
from tests.support.agent import PROGRAMS, connected, line_of, running

pytestmark = pytest.mark.anyio

SLOW = PROGRAMS / "java" / "profile" / "Slow.java"


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    needs.program("javac")
    folder, tools = tmp_path_factory.mktemp("classes"), jdk.find_jdk()
    subprocess.run([tools.tool("javac"), "-J-XX:TieredStopAtLevel=1", "-d", folder, SLOW], check=True)
    return [str(tools.java), "-XX:TieredStopAtLevel=1", "-cp", str(folder)]


async def test_time_and_memory(java):
    """One test, since each test's empty home compiles the agent again."""
    async with connected() as agent:

        async def profile(**arguments):
            arguments = {"cwd": str(SLOW.parent), "timeout_ms": 120_000, "format": "json", **arguments}
            return (await agent.client.call_tool("profile", arguments)).structured_content

        timed = await profile(command=["sh", "-c", '"$@"; true', "sh", *java, "Slow", "time"], adapter="java")
        lines = {each["line"]: each for each in timed["hot"]}
        assert not lines[line_of(SLOW, "scan")].get("waiting")
        assert lines[line_of(SLOW, "sleep")]["waiting"] > 0.5
        assert timed["output"].strip() == "25000"

        leak = await profile(command=[*java, "Slow", "leak"], what="memory")
        top = [*leak["hot"], *leak.get("set_up", ())][0]
        assert top["line"] == line_of(SLOW, "items")
        assert 15e6 < top["bytes"] < 25e6  # Another 80 MB were allocated there, and freed.
        assert top["kept_by"] == "Slow.SEEN -> HashMap -> Order.items -> byte[]"

        async with running(*java, "Slow", "forever", "ready") as process:
            for watched in (1500, 10_000):  # A loaded machine takes few samples.
                if (entered := await profile(process_id=process.pid, timeout_ms=watched))["hot"]:
                    break
            assert entered["hot"][0]["function"] == "Slow.main"
            check = [jdk.find_jdk().tool("jcmd"), str(process.pid), "JFR.check"]
            assert "No available recordings" in subprocess.check_output(check, text=True)
