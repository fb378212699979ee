"""The state that `compare` finds a polluter to have left changed."""

import textwrap

import pytest

pytestmark = pytest.mark.anyio

APP = """
    import decimal, functools, logging, os, time
    DEFAULTS = {"retries": 3, "headers": {"accept": "json"}, "api_token": "first-secret"}
    calls = 0
    def with_header(settings, key, value):
        headers = settings["headers"]
        headers[key] = value
    class Cart:
        items = []
    def collect(item, into=[]):
        into.append(item)
        return into
    def counter():
        count = 0
        def advance():
            nonlocal count
            count += 1
            return count
        return advance
    advance = counter()
    @functools.lru_cache
    def home():
        return os.environ.get("APP_HOME")
    class Touchy:
        def __getattr__(self, name): os._exit(9)
        def __eq__(self, other): os._exit(9)
        def __repr__(self): os._exit(9)
    touchy = [Touchy()]
"""
HEAD = "import decimal, logging, os, sys, time, unittest, pytest, app\nfrom unittest import mock\n"


@pytest.fixture
def compare(agent, write):
    async def run(first, second, **asked):
        folder = write("app.py", APP).parent
        write("test_a.py", HEAD + textwrap.dedent(first))
        write("test_b.py", HEAD + textwrap.dedent(second))
        return await agent("@compare", cwd=folder, timeout_ms=120_000, **asked or {"test": "."})

    return run


async def test_a_write_through_an_alias_comes_first_with_its_line(compare):
    answer = await compare(
        "def test_a():\n app.with_header(dict(app.DEFAULTS), 'accept', 'xml')\n app.calls += 1",
        "def test_b():\n assert app.DEFAULTS['headers']['accept'] == 'json'",
    )
    (change,) = answer["state"]
    assert change["name"] == "app.DEFAULTS['headers']['accept']"
    assert (change["before"], change["after"]) == ("'json'", "'xml'")
    assert (change["file"], change["source"]) == ("app.py", "headers[key] = value")
    assert [each["name"] for each in change["called_from"]] == ["test_a"]
    assert "Also left changed: app.calls." in answer["notes"]


KINDS = [
    ("app.Cart().items.append(1)", "not app.Cart.items", "app.Cart.items", None),
    ("app.collect(1)", "app.collect(2) == [2]", "app.collect(default of into)", "into.append(item)"),
    ("app.advance()", "app.advance() == 1", "app.advance(closure's count)", "count += 1"),
    ("app.home()", "os.environ.update(APP_HOME='x') or app.home()", "app.home(cached results)", None),
    ("os.environ['MODE'] = 'x'", "not os.getenv('MODE')", "os.environ['MODE']", None),
    ("os.chdir('..')", "os.path.exists('app.py')", "the working folder", None),
    ("mock.patch('time.ctime').start()", "type(time.ctime()) is str", "time.ctime", None),
    ("sys.modules['sched'] = None", "__import__('sched')", "sys.modules['sched']", None),
    ("logging.disable(50)", "logging.root.isEnabledFor(40)", "logging['disable']", None),
    (
        "decimal.getcontext().prec = 1",
        "decimal.Decimal(11) + 0 == 11",
        "the decimal context['prec']",
        None,
    ),
]


@pytest.mark.parametrize("kinds", [KINDS[:5], KINDS[5:]], ids=["values", "process"])
async def test_each_kind_of_state(compare, kinds):
    answer = await compare(
        "def test_a():" + "".join(f"\n {each[0]}" for each in kinds),
        "def test_b():" + "".join(f"\n assert {each[1]}" for each in kinds),
    )
    found = {each["name"]: each.get("source") for each in answer["state"]}
    assert {name: source or pollutes for pollutes, _, name, source in kinds}.items() <= found.items()


async def test_a_secret_is_masked(compare):
    answer = await compare(
        "def test_a():\n app.DEFAULTS['api_token'] = 'second-secret'.upper()",
        "def test_b():\n same = app.DEFAULTS['api_token'].islower()\n assert same",
    )
    assert answer["state"][0]["name"] == "app.DEFAULTS['api_token']"
    assert "first-secret" not in str(answer)
    assert "SECOND-SECRET" not in str(answer)


async def test_a_shared_fixture(compare, write):
    write("conftest.py", "import pytest\n@pytest.fixture(scope='session')\ndef rows():\n return [1]")
    answer = await compare("def test_a(rows):\n rows.append(2)", "def test_b(rows):\n assert rows == [1]")
    change = answer["state"][0]
    assert (change["name"], change["after"], change["source"]) == ("fixture rows", "[1, 2]", "rows.append(2)")


async def test_a_write_on_import(compare):
    answer = await compare("app.calls = 5\ndef test_a(): pass", "def test_b():\n assert not app.calls")
    assert (answer["state"][0]["name"], answer["state"][0]["source"]) == ("app.calls", "app.calls = 5")


async def test_a_write_in_a_class_s_set_up_under_unittest(compare):
    first = """
        class A(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                app.calls = 5
            def test_a(self): pass
    """
    second = "class B(unittest.TestCase):\n def test_b(self):\n  self.assertEqual(app.calls, 0)"
    answer = await compare(first, second, command="python -m unittest")
    assert (answer["state"][0]["name"], answer["state"][0]["source"]) == ("app.calls", "app.calls = 5")
