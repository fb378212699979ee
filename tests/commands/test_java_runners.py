"""JUnit under the real Maven and Gradle, and JVMs under other commands."""

import os
import shutil
import time
from pathlib import Path

import pytest

from haltpoint.core.errors import BadRequest
from haltpoint.core.target import Launch
from haltpoint.runners.gradle import Gradle
from haltpoint.runners.junit_ids import Classes
from haltpoint.runners.maven import Maven
from haltpoint.runners.registry import runners_for
from tests.support import needs
from tests.support.agent import at, values

pytestmark = pytest.mark.anyio

SLOW = {"timeout_ms": 280_000}
PRICES = "core/src/main/java/shop/Prices.java"


@pytest.fixture
def shop(tmp_path):
    """Two modules: `core` has JUnit 4 and passes, and `app` has JUnit 5 and fails in three ways."""
    shutil.copytree(Path(__file__).parents[1] / "programs" / "junit", tmp_path, dirs_exist_ok=True)
    return tmp_path


@pytest.fixture
def maven(shop):
    needs.debugger("jdi")
    needs.program("mvn")
    return shop


@pytest.fixture
def gradle(shop):
    needs.debugger("jdi")
    needs.program("gradle")
    for pom in list(shop.rglob("pom.xml")):
        pom.unlink()
    return shop


@pytest.mark.parametrize(("tool", "command"), [("maven", "mvn test"), ("gradle", "gradle test --continue")])
async def test_failures_have_their_causes_and_values(ask, request, tool, command):
    request.getfixturevalue(tool)
    answer = await ask("diagnose", command=command, **SLOW)
    assert answer["tests"] == {"passed": 6, "failed": 3, "skipped": 1}
    stacks = [{"title": answer["verdict"], "frames": answer["frames"]}, *answer["related"]]
    bulk = next(each for each in stacks if "CartTest#bulk[2]: expected: <18> but was: <20>" in each["title"])
    assert values(bulk["frames"][0]).items() >= {"count": "10", "total": "20"}.items()
    assert any("CartTest$Empty#averages: java.lang.ArithmeticException" in each["title"] for each in stacks)
    assert any("SaleTest#fullPrice has no values: it did not fail" in each for each in answer["notes"])


async def test_a_breakpoint_and_then_the_failing_assertion_stop(ask, agent, maven):
    stop = await ask.launch(
        test="CartTest#bulk", breakpoints=[f"{at(maven / PRICES, 'total')} if count == 10"]
    )
    assert values(stop)["sum"] == "20"
    stop = await agent.snap("continue", **SLOW)
    assert (stop["location"]["file"].endswith("CartTest.java"), values(stop)["total"]) == (True, "20")


async def test_values_are_traced_in_the_cases_of_junit_4(ask, maven):
    place = at(maven / PRICES, "total")
    answer = await ask("trace_values", test="PricesTest#multiplies", at=[place], expressions=["sum"], **SLOW)
    assert (answer["hits"], answer["values"][0]["last"], answer["tests"]["passed"]) == (2, "10", 2)


async def test_a_failed_build_says_so_and_old_reports_are_not_read(ask, write, maven):
    old = '<testsuite><testcase classname="shop.PricesTest" name="old"><failure/></testcase></testsuite>'
    write("core/target/surefire-reports/TEST-shop.PricesTest.xml", old)
    os.utime(maven / "core/target/surefire-reports/TEST-shop.PricesTest.xml", (time.time() - 5,) * 2)
    write(PRICES, "package shop;\nclass Prices { int total = missing; }\n")
    answer = await ask("diagnose", command="mvn test", **SLOW)
    assert answer["verdict"].startswith("the build failed") and "Prices.java:[2," in answer["verdict"]
    assert "old" not in answer["verdict"] and not answer.get("tests", {}).get("failed")


async def test_compare_finds_the_polluter(ask, maven):
    answer = await ask("compare", test="SaleTest", **SLOW)
    assert answer["verdict"].startswith("depends on order")
    assert answer["polluter"] == "SaleTest#discounts"


async def test_a_jvm_under_a_script_stops_and_is_diagnosed(ask, write, tmp_path):
    needs.debugger("jdi")
    write(
        "Main.java",
        "class Main { public static void main(String[] args) {\n int n = 7;\n n /= args.length;\n}}",
    )
    write("run.sh", "javac -g Main.java && java Main\n")
    stop = await ask.launch(command="sh run.sh", breakpoints=["Main.java:3"])
    assert values(stop)["n"] == "7"
    answer = await ask("diagnose", command="sh run.sh", **SLOW)
    assert any("`java Main`" in each and "adapter=java" in each for each in answer["notes"])
    answer = await ask("diagnose", command="sh run.sh", adapter="java", **SLOW)
    assert ("ArithmeticException" in answer["verdict"], values(answer["frames"][0])["n"]) == (True, "7")


@pytest.mark.parametrize(
    ("test", "tests", "module"),
    [
        ("CartTest#bulk[2]", ["shop.CartTest#bulk"], "app"),
        ("shop.CartTest.bulk", ["shop.CartTest#bulk"], "app"),
        ("CartTest#averages", ["shop.CartTest$Empty#averages"], "app"),
        ("CartTest.Empty", ["shop.CartTest$Empty"], "app"),
        ("core/src/test/java/shop/PricesTest.java", ["shop.PricesTest"], "core"),
        ("app/src/test", ["shop.CartTest", "shop.SaleTest"], "app"),
        ("core", [], "core"),
    ],
)
def test_an_id_selects_its_tests_and_their_module(shop, test, tests, module):
    target = Launch(cwd=shop, test=test)
    assert runners_for(target)[0].name == "maven"
    selection = Classes(Maven().project_of(target)).select(test, shop)
    assert (sorted(selection.tests), selection.module) == (tests, shop / module)


@pytest.mark.parametrize("test", ["CartTest#blk", "CarTest#bulk"])
def test_an_unknown_id_lists_the_nearest(shop, test):
    with pytest.raises(BadRequest, match=r"is no test\. The nearest are: CartTest#bulk"):
        Maven().as_command(Launch(cwd=shop, test=test))


def test_the_wrapper_is_preferred(shop, write):
    write("gradlew", "#!/bin/sh\n")
    command = Gradle().as_command(Launch(cwd=shop, test="SaleTest"))
    assert str(shop / "gradlew") in command[:2] and Gradle().understands(command)


@pytest.mark.parametrize(
    ("command", "runner"),
    [
        ("./mvnw -q -pl app verify", "maven"),
        ("java -cp boot.jar org.codehaus.plexus.classworlds.launcher.Launcher test", "maven"),
        ("mvn package -DskipTests", None),
        ("mvn -P test compile exec:java", None),
        ("./gradlew :app:integrationTest", "gradle"),
        ("gradle run -x test", None),
        ("echo mvn test", None),
    ],
)
def test_only_a_command_that_runs_tests_has_a_runner(tmp_path, command, runner):
    found = runners_for(Launch(cwd=tmp_path, command=tuple(command.split())))
    assert [each.name for each in found] == ([runner] if runner else [])


async def test_a_repeated_command_neither_cleans_nor_deploys(shop):
    target = Launch(cwd=shop, command=("mvn", "clean", "deploy", "-P", "fast"))
    assert (await Maven().for_trials(target, None)).command == ("mvn", "verify", "-P", "fast")
