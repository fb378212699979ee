"""A program behaves the same with and without the probe."""

import asyncio
import subprocess
import sys

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from haltpoint.core.locations import Location
from haltpoint.core.settings import Settings
from haltpoint.core.target import Launch
from haltpoint.evidence import probed
from haltpoint.evidence.questions import CallQuestion, Inquiry, ValuesQuestion
from haltpoint.plan import resolve
from haltpoint.process.system import plain_lines
from tests.support.generated import bodies

HEAD = '''\
import sys, token
class Loud:
    def __repr__(self):
        print("repr ran"); return "loud"
    def __eq__(self, other):
        print("eq ran"); return True
    @property
    def size(self):
        print("property ran"); return 1
def f(a, b, xs, it, loud):
    """The docstring."""
'''
TAIL = """
try:
    print(f(1, 2, [], iter(range(50)), Loud()), f.__doc__)
finally:
    print(__name__, __file__, sys.argv, sys.path, sorted(globals()), sys.gettrace(), token.OWN)
"""
STATEMENTS = [
    "a += next(it, 0)",
    "b = loud.size + b",
    "xs.append(a)",
    "xs = [n + b for n in xs]",
    "print(a, b, xs, sorted(locals()))",
    "a = 10 // (b - 3)",
    "sys.exit(a % 5)",
    "return a, b, xs, next(it, None)",
]


async def probed_runs(program, lines):
    def inquiry():
        return Inquiry(
            resolve(Launch(cwd=program.parent, program=program, args=("x y",)), Settings()),
            Settings(),
            60,
            float("inf"),
        )

    places = [Location(file=str(program), line=line) for line in lines]
    return await asyncio.gather(
        probed.diagnose(inquiry()),
        probed.trace_values(inquiry(), ValuesQuestion(places, [], None, "a < 2")),
        probed.trace_call(inquiry(), CallQuestion("f", "a > 0", 1)),
    )


@settings(
    max_examples=12, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(bodies(STATEMENTS), st.data())
def test_output_and_exit_code_are_the_same(tmp_path, body, data):
    program, start = tmp_path / "p.py", HEAD.count("\n") + 1
    program.write_text(HEAD + "\n".join(f"    {line}" for line in body) + TAIL, encoding="utf-8")
    (tmp_path / "token.py").write_text(
        f"exec(open({__import__('token').__file__!r}).read())\nOWN = 1\n", encoding="utf-8"
    )
    lines = data.draw(st.sets(st.integers(start, start + len(body) - 1), min_size=1))
    command = [sys.executable, "-u", str(program), "x y"]
    plain = subprocess.run(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    for evidence in asyncio.run(probed_runs(program, sorted(lines))):
        printed = evidence.output.read(0, evidence.output.end)
        assert (printed, evidence.exit_code) == (plain_lines(plain.stdout.decode()), plain.returncode)
        assert "could not be probed" not in str(evidence.notes)
