"""minitest and RSpec, each the real one."""

import pytest

from tests.support import needs
from tests.support.agent import values

pytestmark = pytest.mark.anyio

MINITEST = """
    require "minitest/autorun"
    class CartTest < Minitest::Test
      def test_small = assert(true)
      def test_bulk
        got = 1050
        assert_equal 1000, got
      end
    end
    """
RSPEC = """
    RSpec.describe "Cart" do
      it("is small") { expect { raise "meant" }.to raise_error("meant") }

      it "is bulk" do
        got = 1050
        expect(got).to eq(1000)
      end
    end
    """
NAMES = {
    "test": "CartTest#test_bulk: Expected: 1000 Actual: 1050",
    "spec": "Cart is bulk: expected: 1000 got: 1050",
}


@pytest.mark.parametrize(
    ("kind", "target", "passed"),
    [
        ("test", {"test": "test"}, 1),
        ("test", {"test": "CartTest#test_bulk"}, 0),
        ("test", {"command": "ruby -Itest test/cart_test.rb"}, 1),
        ("test", {"command": "rake test"}, 1),
        ("spec", {"test": "spec/cart_spec.rb:4"}, 0),
        ("spec", {"command": "rspec"}, 1),
    ],
)
async def test_a_failure_has_its_name_and_its_values(ask, write, kind, target, passed):
    needs.debugger("rdbg")
    needs.program("rspec" if kind == "spec" else "rake")
    write(f"{kind}/cart_{kind}.rb", RSPEC if kind == "spec" else MINITEST)
    write("Rakefile", 'require "rake/testtask"\nRake::TestTask.new { |t| t.pattern = "test/*_test.rb" }\n')
    answer = await ask("diagnose", **target, timeout_ms=100_000)
    assert (answer["verdict"], answer["tests"]["passed"]) == (f"failed test: {NAMES[kind]}", passed)
    assert (answer["frames"][0]["line"], values(answer["frames"][0])["got"]) == (6, "1050")
    stop = await ask.launch(**target)
    assert (stop["location"]["line"], values(stop)["got"]) == (6, "1050")


async def test_an_unknown_id_lists_the_nearest(ask, write):
    needs.debugger("rdbg")
    write("test/cart_test.rb", MINITEST)
    assert "nearest are: test/cart_test.rb::test_bulk" in await ask.refusal(
        "bad_request", test="test/cart_test.rb::test_bulc"
    )
