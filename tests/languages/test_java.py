"""Each way to name a Java program ends in a JVM that stops in its source."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from haltpoint.adapters import jdk
from haltpoint.adapters.jdi_build import QUICK_START
from haltpoint.core.errors import BadRequest
from haltpoint.core.target import Launch
from haltpoint.dap.transports import free_port
from haltpoint.languages import registry
from haltpoint.languages.java import Java, java_command, mains
from haltpoint.languages.java.projects import find_project
from tests.support import needs
from tests.support.agent import PROGRAMS, answers, at, line_of, running, values
from tests.support.languages import JDWP, listening

pytestmark = pytest.mark.anyio

PROJECT = PROGRAMS / "java" / "modules"
APP, TAX = Path("app/src/main/java/acme/app/App.java"), Path("lib/src/main/java/acme/lib/Tax.java")
SLOW = {"timeout_ms": 110_000}


@pytest.fixture
def java():
    needs.debugger("jdi")


@pytest.fixture
def project(tmp_path):
    """Two modules, with the build files of both tools."""
    return Path(shutil.copytree(PROJECT, tmp_path / "shop"))


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """The project's classes, as `javac FLAG` makes them."""
    folder = tmp_path_factory.mktemp("classes")

    def compile_with(flag):
        made = folder / flag.replace(":", "-")
        if not made.exists():
            sources = [PROJECT / APP, PROJECT / TAX]
            subprocess.run([needs.program("javac"), flag, "-d", made, *sources], check=True)
        return made

    return compile_with


def without(project, *patterns):
    for pattern in patterns:
        for file in project.rglob(pattern):
            file.unlink()
    return project


async def price_at_stop(agent, folder, **target):
    stop = await agent.snap("launch", cwd=folder, breakpoints=at(folder / TAX, "tax"), **target, **SLOW)
    assert stop["location"]["line"] == line_of(folder / TAX, "tax"), stop
    return values(stop)["price"]


@pytest.mark.parametrize(
    ("line", "expected", "args"),
    [
        ("-Xmx1g -cp a:b x.Y -v", {"classPaths": ["a:b"], "mainClass": "x.Y", "vmArgs": ["-Xmx1g"]}, ("-v",)),
        ("x/Y", {"classPaths": ["."], "mainClass": "x.Y"}, ()),
        ("-jar -ea a.jar -cp b", {"jar": "a.jar", "vmArgs": ["-ea"]}, ("-cp", "b")),
        ("-p mods --module=m/x.Y", {"modulePaths": ["mods"], "mainClass": "m/x.Y"}, ()),
        ("--add-opens a/b=c Y", {"vmArgs": ["--add-opens=a/b=c"], "mainClass": "Y"}, ()),
        ("@options 2", {"classPaths": ["my lib"], "mainClass": "Y"}, ("1", "2")),
    ],
)
def test_java_command_is_read_as_java_reads_it(line, expected, args, write, tmp_path):
    write("options", '# The class path\n-cp "my lib"\nY 1\n')
    target = Launch(cwd=tmp_path, command=("java", *line.split()), env={"CLASSPATH": None})
    read = java_command.as_launch(target)
    assert ({key: read.adapter_args[key] for key in expected}, read.args) == (expected, args)


@pytest.mark.parametrize("line", ["-version", "-cp", "@absent"])
def test_java_command_without_a_program_is_refused(line, tmp_path):
    with pytest.raises(BadRequest):
        java_command.as_launch(Launch(cwd=tmp_path, command=("java", line)))


@pytest.mark.parametrize(
    ("file", "text", "names"),
    [
        ("A.java", "package p; class A { static class B { static void main(String... a) {} } }", ["p.A$B"]),
        ("A.java", "class A { // void main(String[] a)\n void main(int a) {} }", []),
        ("Hello.java", "void main() {}", ["Hello"]),
        ("tool.kt", "package p\nfun main() {}", ["p.ToolKt"]),
    ],
)
def test_main_classes_are_found_in_source(file, text, names, write):
    assert [each.name for each in mains.in_file(write(file, text))] == names


def test_a_module_belongs_to_the_build_that_lists_it(project, write):
    assert find_project(project / TAX).root == find_project(project / "lib" / "build.gradle").root == project
    unlisted = write("shop/example/pom.xml", "<project/>").parent
    assert find_project(unlisted).root == unlisted


def test_module_is_javas_only_where_there_is_such_a_class(project):
    assert registry.of_target(Launch(cwd=project, module="acme.app.App")) is Java
    assert registry.of_target(Launch(cwd=project, module="http.server")).name == "python"


async def test_lone_file_is_compiled_again_only_when_a_source_that_it_uses_changes(java, agent, write, home):
    main = write("hello.java", "public class Hi { public static void main(String[] a) { Exit.now(); } }")
    write("Unused.java", "not Java")

    async def run(code):
        write("Exit.java", f"class Exit {{ static void now() {{ System.exit({code}); }} }}")
        end = await agent.snap("launch", program=main, stop_on_entry=False, **SLOW)
        return end["exit_code"], len(list(home.glob("cache/java-classes/*/*")))

    assert [await run(4), await run(5), await run(4)] == [(4, 1), (5, 2), (4, 2)]


async def test_compiled_classes_jars_and_commands(java, agent, project, compiled, tmp_path):
    classes, jar = compiled("-g"), tmp_path / "app.jar"
    subprocess.run([needs.program("jar"), "cfe", jar, "acme.app.App", "-C", classes, "."], check=True)
    paths = {"classPaths": [classes]}
    assert await price_at_stop(agent, project, program=classes / "acme/app/App.class", args="1") == "1"
    assert await price_at_stop(agent, project, module="acme.app.App", adapter_args=paths, args="2") == "2"
    assert await price_at_stop(agent, project, program=jar, args="3") == "3"
    assert await price_at_stop(agent, project, command=["java", "-Dprice=4", "-jar", jar]) == "4"
    entry = await agent.snap("launch", program=jar, cwd=project, **SLOW)
    assert (entry["stop_reason"], entry["location"]["line"]) == ("entry", line_of(project / APP, "entry"))


@pytest.mark.parametrize("flag", ["-g:none", "-g:source,lines"])
async def test_missing_debug_information_names_the_flag(java, agent, project, compiled, flag):
    how = {"program": compiled(flag) / "acme/app/App.class", "breakpoints": at(project / TAX, "tax")}
    assert "javac -g" in await agent.text("launch", cwd=project, **how, **SLOW)


@pytest.mark.parametrize(("tool", "others"), [("mvn", "*.gradle"), ("gradle", "pom.xml")])
async def test_project_with_modules_is_built_and_stops_in_another_module(java, agent, project, tool, others):
    needs.program(tool)
    assert await price_at_stop(agent, without(project, others), program=".", args="7") == "7"


async def test_failed_maven_build_gives_the_error_once(java, agent, project):
    needs.program("mvn")
    (project / TAX).write_text("package acme.lib;\nclass Tax { int x = ; }\n", encoding="utf-8")
    said = await agent.fails("adapter_failed", "launch", program=project / APP, **SLOW)
    assert (said.count("Tax.java:[2"), "Help 1" in said) == (1, False)


async def test_several_main_classes_are_listed(java, agent, project, write):
    write("shop/lib/src/main/java/Tool.java", "class Tool { public static void main(String[] a) {} }")
    said = await agent.fails("bad_request", "launch", program=without(project, "*.gradle"))
    assert "as module: acme.app.App, Tool" in said
    assert "Did you mean Tool?" in await agent.fails(
        "bad_request", "launch", program=project, adapter_args={"mainClass": "Tol"}
    )


async def test_jre_without_a_compiler_names_the_remedy(agent, write, tmp_path, monkeypatch):
    write("jre/bin/java.exe" if os.name == "nt" else "jre/bin/java", "").chmod(0o755)
    monkeypatch.setattr(jdk, "installed", lambda env: iter([jdk.Jdk(tmp_path / "jre")]))
    said = await agent.fails("adapter_missing", "launch", program=PROGRAMS / "java/shop/Main.java")
    assert "is a JRE, without a compiler. Install a JDK" in said


async def test_launch_json_entry_launches(java, agent, project, compiled, write):
    entry = {"name": "App", "type": "java", "request": "launch", "mainClass": "acme.app.App"}
    entry |= {"vmArgs": "-ea -Dprice=9", "classPaths": [str(compiled("-g"))], "projectName": "app"}
    write("shop/.vscode/launch.json", json.dumps({"configurations": [entry]}))
    assert await price_at_stop(agent, project, launch_config="App") == "9"


async def test_attach_to_a_jdwp_port_directly_and_by_launch_json(java, agent, write, tmp_path):
    echo = Path(shutil.copy(PROGRAMS / "java/echo/Main.java", tmp_path))
    subprocess.run([needs.program("javac"), "-g", "-d", tmp_path / "out", echo], check=True)
    port = free_port()
    entry = {"name": "Port", "type": "java", "request": "attach", "hostName": "127.0.0.1", "port": port}
    write(".vscode/launch.json", json.dumps({"configurations": [entry]}))
    async with running("java", f"{JDWP}{port}", "-cp", tmp_path / "out", "Main") as process:
        for how in ({"connect": f"127.0.0.1:{port}"}, {"launch_config": "Port"}):
            await listening(process.pid)
            await agent("attach", cwd=tmp_path, **how, **SLOW)
            await agent("breakpoints", add=at(echo, "answer"))
            process.stdin.write(b"5\n")
            assert values(await agent.snap("wait"))["number"] == "5"
            await agent("disconnect")
            assert await process.stdout.readline() == b"10\n"
        assert await answers(process) == "14"


async def test_kotlin_breakpoints_bind_and_a_lone_file_is_refused(java, agent, tmp_path):
    tools = Path(needs.variable("HALTPOINT_CI_TOOLS", "Gradle, for its Kotlin compiler"))
    library = next(tools.glob("gradle/share/*/lib/kotlin-stdlib-[0-9]*"), None) or needs.missing("Gradle")
    source = PROGRAMS / "java" / "kotlin" / "prices.kt"
    compiler = [
        "java",
        *QUICK_START,
        "-cp",
        library.with_name("*"),
        "org.jetbrains.kotlin.cli.jvm.K2JVMCompiler",
    ]
    subprocess.run([*compiler, "-no-stdlib", "-cp", library, "-d", tmp_path, source], check=True)
    how = {"module": "shop.PricesKt", "adapter_args": {"classPaths": [tmp_path, library]}}
    stop = await agent.snap("launch", **how, breakpoints=[at(source, "lambda"), at(source, "print")], **SLOW)
    assert (values(stop)["it"], values(await agent.snap("continue"))["total"]) == ("3", "6")
    assert "Kotlin" in await agent.fails("not_supported", "launch", program=source)
