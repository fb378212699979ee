"""Whatever a recording shows, at any step in either direction, is what a plain trace of the program saw."""

import asyncio
import sys

from hypothesis import HealthCheck, given, settings

from tests.support.agent import connected
from tests.support.generated import bodies

NAMES = ("a", "b", "xs", "alias", "table", "box.n", "box.parts", "big[0]", "deep", "shared")
HEAD = """\
class Box:
    def __init__(self):
        self.n, self.parts = 0, [[]]
shared = [0]
def poke(box, xs):
    box.n += 1
    xs[0] = box.n
    shared[0] -= 1
def counted(xs):
    for each in (1, 2):
        xs.append(each)
        yield each
def main(a, b, xs, table, box, big, deep):
    alias = xs
"""
TAIL = """
    return shared
try:
    main(1, 2, [0], {"k": 1.5}, Box(), [0] * 100, [[[[[0]]]]])
except ZeroDivisionError:
    pass
"""
STATEMENTS = [
    "a += b",
    "a = 6 // b",
    "a, b = b, a",
    "alias.append(a)",
    "alias = list(xs)",
    "xs.reverse()",
    "table[str(b)] = alias",
    "table.pop('k', None)",
    "box.parts[0].append(True)",
    "box.parts = [alias, (a, None)]",
    "poke(box, alias)",
    "a = sum(counted(xs))",
    "big.insert(0, a)",
    "big.pop()",
    "deep[0][0][0][0][0] += 1",
    "shared.append(b'x')",
]


def live(source):
    """The line and the values before each line of `main`."""
    seen = []

    def trace(frame, event, argument):
        if event == "line":
            scope = {**frame.f_globals, **frame.f_locals}
            seen.append(
                (frame.f_lineno, {n: repr(eval(n, scope)) for n in NAMES if n != "alias" or n in scope})
            )
        return trace

    earlier = sys.gettrace()
    sys.settrace(lambda frame, *_: trace if frame.f_code.co_name == "main" else None)
    try:
        exec(compile(source, "p.py", "exec"), {})
    finally:
        sys.settrace(earlier)
    return seen


async def compare(agent, snapshot, line, expected):
    assert snapshot["location"]["line"] == line
    for name, text in expected.items():
        result = await agent.raw("evaluate", expression=name, format="json")
        shown = result.content[0].text if result.is_error else result.structured_content["value"]
        if name == "deep":
            assert shown == "[[[[<list: not recorded>]]]]"
        elif name != "big[0]" or "not recorded" not in shown:
            assert shown == text or (len(text) > 200 and text.startswith(shown[:200]))


@settings(
    max_examples=8, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(bodies(STATEMENTS))
def test_recorded_values_are_the_live_ones(tmp_path, body):
    source = HEAD + "\n".join(f"    {line}" for line in body) + TAIL
    program, steps = tmp_path / "p.py", live(source)[:30]
    program.write_text(source, encoding="utf-8")

    async def travel():
        async with connected() as agent:
            start = {
                "program": program,
                "runtime": sys.executable,
                "breakpoints": [f"{program}:{steps[0][0]}"],
            }
            await compare(agent, await agent.snap("launch", record=True, **start), *steps[0])
            for action, route in (("step_over", steps[1:]), ("step_back", steps[-2::-1])):
                for step in route:
                    await compare(agent, await agent.snap(action), *step)

    asyncio.run(travel())
