import sys

import pytest

from tests.support import needs
from tests.support.agent import line_of, values

pytestmark = pytest.mark.anyio
needs_fork = pytest.mark.skipif(sys.platform == "win32", reason="experiments need fork")

SHOP = """
    LIMIT = 100  # mark: limit

    class Shop:
        def total(self, prices, api_key="k"):
            __subtotal = sum(prices)
            if __subtotal > LIMIT:  # mark: fault
                return __subtotal
            fee = 5
            return __subtotal + fee
"""
CASES = """
    import unittest
    from shop import Shop

    class Totals(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            cls.shop = Shop()

        def test_small(self):
            self.assertEqual(self.shop.total([10]), 15)

        def test_edge(self):
            self.assertEqual(self.shop.total([100]), 100)

        def test_large(self):
            self.assertEqual(self.shop.total([200]), 200)
"""
EDGE = """
    from shop import Shop

    def test_edge():
        assert Shop().total([100]) == 100
"""


@pytest.fixture
def compare(agent, tmp_path):
    async def run(**arguments):
        # The limits on loading tests and on experiments grow with the timeout.
        usual = {"cwd": tmp_path, "runtime": sys.executable, "runs": 2, "timeout_ms": 120_000}
        return await agent("@compare", **usual | arguments)

    return run


def said(answer):
    return " ".join(answer.get("notes", ()))


@needs_fork
@pytest.mark.parametrize("runtime", [None, "python3.9", "python3.13"])
async def test_an_experiment_finds_a_fault_on_a_path_that_passing_tests_share(compare, write, runtime):
    shop, _ = write("shop.py", SHOP), write("test_shop.py", CASES)
    python = needs.program(runtime) if runtime else sys.executable
    answer = await compare(test="test_shop.Totals.test_edge", runtime=python)
    first = answer["suspects"][0]
    assert (first["line"], first["function"]) == (line_of(shop, "fault"), "Shop.total")
    assert "becomes `__subtotal >= LIMIT`; others still pass: 2" in first["evidence"]
    assert first["values"][0] == {"name": "LIMIT", "value": "100"}
    assert answer["basis"].startswith("against 2 passing tests")
    assert "Experiments:" in said(answer)
    places = [(each["file"], each["line"]) for each in answer["suspects"]]
    assert ("shop.py", line_of(shop, "limit")) in places
    assert places[-1][0] == "test_shop.py"


async def test_passing_tests_come_from_other_files_and_give_their_values(compare, write):
    write("shop.py", SHOP.replace("__", ""))
    write("test_edge.py", EDGE)
    write("test_small.py", EDGE.replace("[100]) == 100", "[10]) == 15"))
    write("test_broken.py", "import absent")
    answer = await compare(test="test_edge.py::test_edge")
    assert answer["basis"] == "against the passing test test_small.py::test_edge"
    branch = next(each for each in answer["suspects"] if each["source"].startswith("if"))
    assert values(branch["values"]) == {"subtotal": "100", "LIMIT": "100"}
    assert values(branch["passing_values"]) == {"subtotal": "10"}


async def test_named_tests_that_fail_or_are_absent_are_reported(compare, write):
    write("shop.py", SHOP)
    write("test_edge.py", EDGE)
    write("test_also.py", EDGE)
    answer = await compare(test="test_edge.py", passing=["test_also.py", "test_edge.py::test_absent"])
    assert "no passing test" in answer["basis"]
    assert "left out test_also.py::test_edge" in said(answer)
    assert "no test was found for test_edge.py::test_absent" in said(answer)
    assert answer["suspects"][0]["file"] == "shop.py"


async def test_the_package_that_a_test_calls_is_suspected_and_not_what_that_calls(compare, write, tmp_path):
    write("site-packages/shop.py", SHOP.replace("sum(prices)", "__import__('adder').add(prices)"))
    write("site-packages/adder.py", "def add(prices):\n    return sum(prices)\n")
    write("test_edge.py", EDGE)
    asked = {"test": "test_edge.py", "env": {"PYTHONPATH": str(tmp_path / "site-packages")}}
    for packages, function in ((None, "Shop.total"), (["adder"], "add")):
        answer = await compare(**asked, packages=packages)
        assert {each["function"] for each in answer["suspects"]} - {"<module>"} == {function, "test_edge"}


@needs_fork
async def test_an_experiment_cannot_change_the_projects_files(compare, write):
    source = """
        import os

        def tidy(is_stale):
            if is_stale:
                os.remove("kept.txt")
                return 1
            if is_stale is None:
                open("made.txt", "w").close()
            return 0
    """
    write("store.py", source)
    write("test_store.py", "from store import tidy\ndef test_tidy():\n    assert tidy(False) == 1\n")
    kept = write("kept.txt", "data")
    answer = await compare(test="test_store.py")
    assert answer["suspects"][0]["evidence"] == "passes if `0` becomes `1`"
    assert kept.exists()
    assert not kept.with_name("made.txt").exists()


@needs_fork
async def test_a_test_that_writes_files_gets_no_experiments(compare, write):
    write("shop.py", SHOP)
    write("test_edge.py", EDGE.replace("assert", "open('log.txt', 'w').close(); assert"))
    answer = await compare(test="test_edge.py")
    assert "No experiments: " in said(answer)
    assert answer["suspects"]


async def test_a_test_that_needs_a_thread_runs_without_forks(compare, write):
    pool = "\n    from concurrent.futures import ThreadPoolExecutor\n    pool = ThreadPoolExecutor(1)"
    write("shop.py", SHOP + pool + "\n    pool.submit(int).result()\n")
    write("test_shop.py", CASES.replace("[100]", "[__import__('shop').pool.submit(int, 100).result()]"))
    answer = await compare(test="test_shop.py::Totals::test_edge")
    assert answer["basis"].startswith("against 2 passing tests")
    assert "they need a fork" in said(answer)
    assert any(each.get("values") for each in answer["suspects"])


async def test_values_are_masked_and_read_without_running_code(compare, write):
    source = """
        class Account:
            @property
            def balance(self):
                self.reads += 1
                return self.reads

        def check(password):
            account = Account()
            account.reads = 0
            return len(password) + account.balance
    """
    write("bank.py", source)
    write("test_bank.py", "import bank\ndef test_it():\n    assert bank.check('hunt' + 'er2xyz') != 11\n")
    answer = await compare(test="test_bank.py")
    last = next(each for each in answer["suspects"] if each["source"].startswith("return len"))
    assert values(last["values"])["account"] == "Account(reads=0)"
    assert "hunter2xyz" not in str(answer["suspects"])


async def test_a_program_is_compared_with_itself_under_other_arguments(compare, write):
    source = """
        import sys

        count = int(sys.argv[1])
        if count > 5:
            count = -count  # mark: fault
        sys.exit(count < 0)
    """
    program = write("p.py", source)
    answer = await compare(program=program, args=["7"], passing_args=["3"])
    assert answer["basis"] == "against a passing run"
    assert line_of(program, "fault") in [each["line"] for each in answer["suspects"][:2]]
    assert values(answer["suspects"][0]["values"]) == {"count": "7"}
