"""`history` follows objects, not names, and lists only real changes."""

import pytest

from tests.fuzz import readers
from tests.support import needs

pytestmark = pytest.mark.anyio

SETTINGS = """
    DEFAULTS = {"retries": 3, "headers": {"accept": "json"}}
    COUNT = 0
    def load():
        return dict(DEFAULTS)
    def with_header(config, key, value):
        headers = config["headers"]
        headers[key] = value
    def count(step):
        global COUNT
        COUNT += step
"""


async def rows(agent, name):
    listed = (await agent("history", name=name))["changes"]
    return [(each["function"], each.get("old"), each["new"]) for each in listed]


async def test_a_write_in_an_earlier_test_is_found_with_its_caller(agent, write):
    write("settings.py", SETTINGS)
    tests = write(
        "test_all.py",
        """
        import pytest, settings
        @pytest.fixture(scope="module")
        def shared():
            return {"seen": [0]}
        def test_reads(shared):
            settings.count(0)
            assert settings.load()["retries"] == 3
        def test_spoils(shared):
            settings.with_header(settings.load(), "accept", "xml")
            settings.count(2)
            shared["seen"][0] = 1
        def test_reads_again():
            settings.count(0)
            settings.with_header(settings.load(), "accept", "xml")
        def test_fails(shared):
            config = settings.load()
            assert config["headers"]["accept"] == "json"
        """,
    )
    await agent("launch", test=str(tests), cwd=tests.parent, record=True)
    for name in ("config['headers']['accept']", "DEFAULTS['headers']['accept']"):
        assert await rows(agent, name) == [("<module>", None, "'json'"), ("with_header", "'json'", "'xml'")]
    assert "'xml', called from test_spoils test_all.py:9" in await agent.text("history", name=name)
    assert await rows(agent, "COUNT") == [("<module>", None, "0"), ("count", "0", "2")]
    assert [row[1:] for row in await rows(agent, "shared['seen'][0]")] == [(None, "0"), ("0", "1")]


@pytest.mark.parametrize(("mark", "values"), [("", ["2"]), ("~1\n", ["1", "2"])])
def test_an_id_is_followed_across_a_gap_only_if_it_is_the_same_object(tmp_path, mark, values):
    records = f"""H0
F1 1 0 0
#1 ["list","list",[],[1]]
@1 1 1 1 0 c
.1 0 2
@1 2 1 1 0 l
#1 null
=1 x ["#",1,"list"]
#1 ["list","list",[],[2]]
{mark}@1 3 1 1 0 l"""
    with readers.opened(readers.recording(tmp_path / "saved", records)) as ask:
        assert [each["new"] for each in ask("history", expression="x[0]", count=5)["changes"]] == values


async def test_an_object_is_followed_from_its_maker_through_a_deep_call(agent, write):
    source = """
        class Account:
            def __init__(self):
                self.owner = Owner()
                self.balance = 5
        class Owner:
            pass
        def down(n):
            return n and down(n - 1)
        def charge(target):
            target.balance -= 7
        def check(account):
            assert account.balance > 0
        def main():
            mine = Account()
            down(20)
            charge(mine)
            check(mine)
        main()
    """
    await agent("launch", program=write("p.py", source), record=True)
    assert await rows(agent, "account.balance") == [("__init__", None, "5"), ("charge", "5", "-2")]


IN_PLACE = """
    import collections, operator
    class Slotted:
        __slots__ = ("n",)
    class Holder:
        pass
    def tokens():
        try:
            yield 1
        finally:
            print("closed", end=" ")
    def main():
        owner = Holder(); owner.part = Holder(); owner.part.tokens = tokens(); next(owner.part.tokens)
        owner.items, owner.tags, owner.queue, owner.slotted = [1, 2], {1}, collections.deque(), Slotted()
        owner.part.state = {"n": 1}
        owner.items.reverse()
        owner.tags ^= {1, 2}
        owner.queue.append(3)
        owner.slotted.n = 4
        operator.setitem(owner.part.state, "n", 1)
        operator.setitem(owner.part.state, "n", 5)
        owner.part = None; print("dropped")
        raise ValueError
    main()
"""


@pytest.mark.parametrize("runtime", [None, "python3.14"])
async def test_changes_in_place_are_found_beside_a_part_with_a_finalizer(agent, write, runtime):
    target = {"runtime": needs.program(runtime)} if runtime else {}
    await agent("launch", program=write("p.py", IN_PLACE), record=True, **target)
    assert (await agent("output", offset=0))["output"].startswith("closed dropped\n")

    async def changes(name):
        return [(each["line"], each["new"]) for each in (await agent("history", name=name))["changes"]]

    assert await changes("owner.items[0]") == [(13, "1"), (15, "2")]
    assert (await changes("owner.tags"))[-1] == (16, "{2}")
    assert await changes("owner.queue[0]") == [(17, "3")]
    assert await changes("owner.slotted.n") == [(18, "4")]
    assert (await changes("owner.part.state['n']"))[:2] == [(14, "1"), (20, "5")]


async def test_a_call_that_ended_in_an_earlier_chunk_keeps_its_history(agent, write):
    source = """
        def early(n):
            rows = list(range(1000, 1060))
            n += 1
            rows[50] = 7
            return n
        early(1)
        for i in range(300):
            filler = str(i).ljust(900)
    """
    await agent("launch", program=write("p.py", source), record=True, breakpoints=["early"])
    assert [row[1:] for row in await rows(agent, "n")] == [(None, "1"), ("1", "2")]
    _, old, new = (await rows(agent, "rows"))[-1]
    assert old.startswith("…") and "1049, 1050, 1051" in old and "1049, 7, 1051" in new


async def test_a_type_is_shown_as_it_is_written(agent, write):
    source = "from typing import *\ndef check(wanted):\n    1 / 0\ncheck(Dict[str, Callable[[int], 'Node']])"
    opened = await agent.text("launch", program=write("p.py", source), record=True)
    assert "wanted=Dict[str, Callable[[int], 'Node']]" in opened


async def test_a_test_case_is_shown_without_its_runners_state(agent, write):
    source = """
        import unittest
        class Case(unittest.TestCase):
            def test_it(self):
                self.total = 3
                assert not self
    """
    tests = write("test_case.py", source)
    stop = await agent.text("launch", test=str(tests), runner="pytest", cwd=tests.parent, record=True)
    assert "self=Case(total=3)" in stop
