"""The suspects that `compare` finds in JavaScript, TypeScript and Go, with the real runners."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.agent import line_of, values

pytestmark = pytest.mark.anyio

LONG_MS = 110_000
GO_FEES = Path(__file__).parents[1] / "programs" / "go" / "fees"
FEES = """
    interface Parcel { grams: number; express?: boolean }

    export function fee({ grams, express }: Parcel): number {
      let cents = 300;
      if (grams > 1000) {
        cents += grams / 10; // mark: heavy
      }
      if (express) cents *= 2;
      return cents; // mark: result
    }
    """
TESTS = """
    import assert from 'node:assert';
    import { fee } from './fees';

    describe('fee', () => {
      it('light', () => assert.strictEqual(fee({ grams: 200 }), 300));
      it('heavy', async () => assert.strictEqual(await fee({ grams: 1500 }), 350));
      it.skip('later', () => {});
    });
    """
SCRIPTS = {
    "vitest": "vitest run --globals",
    "jest": "jest",
    "mocha": "mocha --require tsx",
    "node:test": "node --import tsx --test",
}
PLAIN = """
    exports.fee = function (grams) {
      let cents = 300;
      if (grams > 1000) {
        cents += grams / 10; // mark: heavy
      }
      return cents;
    };
    """


def plain_tests(module, **expected):
    cases = "".join(
        f"test('{name}', () => assert.equal(fee({grams}), {cents}));\n"
        for name, (grams, cents) in expected.items()
    )
    head = "const test = require('node:test');\nconst assert = require('node:assert');\n"
    return f"{head}const {{ fee }} = require('{module}');\n{cases}"


def suspect_at(answer, file, mark):
    return next(
        e for e in answer["suspects"] if e["file"].endswith(file.name) and e["line"] == line_of(file, mark)
    )


def contents(folder):
    return {each: each.read_bytes() for each in folder.rglob("*") if each.is_file()}


@pytest.mark.parametrize("runner", SCRIPTS)
async def test_typescript_suspects_have_source_lines_and_values(ask, write, tmp_path, runners, runner):
    needs.program("node")
    needs.link(tmp_path / "node_modules", runners / "node_modules")
    write("package.json", json.dumps({"scripts": {"test": SCRIPTS[runner]}, "jest": {"preset": "ts-jest"}}))
    options = {"target": "es2022", "module": "commonjs", "isolatedModules": True, "esModuleInterop": True}
    write("tsconfig.json", json.dumps({"compilerOptions": options}))
    fees = write("fees.ts", FEES)
    write(
        "fees.test.ts", TESTS + ("import { describe, it } from 'node:test';" if runner == "node:test" else "")
    )

    answer = await ask("compare", test="fees.test.ts > fee > heavy", timeout_ms=LONG_MS)

    heavy, result = (suspect_at(answer, fees, mark) for mark in ("heavy", "result"))
    assert heavy in answer["suspects"][:2]
    assert (heavy["function"], values(heavy["values"])) == ("fee", {"cents": "300", "grams": "1500"})
    assert (values(result["values"]), values(result["passing_values"])) == (
        {"cents": "450"},
        {"cents": "300"},
    )
    assert not any("express) cents" in e["source"] and e.get("evidence") for e in answer["suspects"])


async def test_passing_tests_come_from_other_files_too(ask, write):
    needs.program("node")
    fees = write("fees.js", PLAIN)
    write("heavy.test.js", plain_tests("./fees", heavy=(1500, 350)))
    write("fees.test.js", plain_tests("./fees", light=(200, 300)))

    answer = await ask("compare", test="heavy.test.js", timeout_ms=LONG_MS)

    assert "fees.test.js > light" in answer["basis"]
    assert suspect_at(answer, fees, "heavy")["evidence"] == "only the failure ran it"


async def test_a_test_of_an_installed_package_suspects_that_package(ask, write):
    needs.program("node")
    fees = write("node_modules/fees/index.js", PLAIN)
    write("fees.test.js", plain_tests("fees", light=(200, 300), heavy=(1500, 350)))

    answer = await ask("compare", test="fees.test.js > heavy", timeout_ms=LONG_MS)

    assert values(suspect_at(answer, fees, "heavy")["values"])["grams"] == "1500"


async def test_a_node_program_is_compared_with_itself(ask, write):
    needs.program("node")
    fees = write("fees.js", PLAIN)
    write("main.js", "process.exitCode = +(require('./fees').fee(+process.argv[2]) > 400);\n")

    answer = await ask("compare", program="main.js", args=["1500"], passing_args=["200"], timeout_ms=LONG_MS)

    assert suspect_at(answer, fees, "heavy")["evidence"] == "only the failure ran it"


@pytest.fixture
def go_fees(write, tmp_path):
    needs.program("go")
    write("go.mod", "module example.com/shop\n\ngo 1.22\n")
    return shutil.copytree(GO_FEES, tmp_path / "fees") / "fees.go"


@pytest.mark.parametrize("asked", [{"test": "TestFee"}, {"command": "go test ./..."}], ids=["id", "command"])
async def test_a_go_subtest_is_compared_with_the_others_of_its_table(ask, go_fees, asked):
    needs.debugger("dlv")
    before = contents(go_fees.parent)

    answer = await ask("compare", **asked, timeout_ms=LONG_MS)

    heavy, rounded = (suspect_at(answer, go_fees, mark) for mark in ("heavy", "rounded"))
    assert heavy in answer["suspects"][:3]
    assert values(heavy["values"]) == {"grams": "1500"}
    assert "TestFee/light_express" in answer["basis"]
    assert (values(rounded["values"]), values(rounded["passing_values"])) == ({"fee": "900"}, {"fee": "600"})
    assert contents(go_fees.parent) == before


@pytest.mark.parametrize("failure", ['t.Error("wrong")', 'panic("wrong")'])
async def test_a_go_table_without_subtests_is_compared_row_by_row(ask, write, go_fees, failure):
    needs.debugger("dlv")
    write(
        "fees/fees_test.go",
        """
        package fees

        import "testing"

        func TestFee(t *testing.T) {
            for _, each := range [][2]int{{200, 300}, {1500, 350}, {900, 300}} {
                if t.Helper(); Fee(each[0], false) != each[1] {
                    FAILURE
                }
            }
        }
        """.replace("FAILURE", failure),
    )
    before = contents(go_fees.parent)

    answer = await ask("compare", test="TestFee", timeout_ms=LONG_MS)

    assert any("row 2." in each for each in answer["notes"])
    assert suspect_at(answer, go_fees, "heavy")["evidence"] == "only the failure ran it"
    assert values(suspect_at(answer, go_fees, "rounded")["values"]) == {"fee": "450"}
    assert contents(go_fees.parent) == before


async def test_go_takes_the_passing_tests_that_are_named(ask, go_fees):
    answer = await ask("compare", test="TestFee/heavy express", passing=["TestRound"], timeout_ms=LONG_MS)

    assert answer["basis"].endswith("fees::TestRound")


async def test_a_go_program_is_compared_with_itself(ask, write, go_fees):
    write(
        "main.go",
        """
        package main

        import (
            "os"

            "example.com/shop/fees"
        )

        func main() { os.Exit(fees.Fee(len(os.Args)*600, false) / 400) }
        """,
    )

    answer = await ask("compare", program="main.go", args=["heavy"], passing_args=[], timeout_ms=LONG_MS)

    assert suspect_at(answer, go_fees, "heavy")["evidence"] == "only the failure ran it"
