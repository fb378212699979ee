"""Reading commands and the projects' files. Nothing is started."""

import json

import pytest

from haltpoint.core.target import Launch
from haltpoint.languages.go.command import GoCommand
from haltpoint.runners.node_projects import Package


@pytest.mark.parametrize(
    ("line", "packages", "again"),
    [
        ("go test ./a -run X -v ./b", ["./a", "./b"], "go test -run=X -v ./a ./b"),
        ("go -C sub test -tags a,b", [], "go test -C=sub -tags=a,b"),
        ("go test . -update golden -race", ["."], "go test -race . -update golden"),
        ("go test . -args -v x", ["."], "go test . -args -v x"),
        ("go run -race a.go b.go -v c.go", ["a.go", "b.go"], "go run -race a.go b.go -v c.go"),
    ],
)
def test_a_go_command_keeps_its_meaning(line, packages, again):
    read = GoCommand.of(line.split())
    assert (read.packages, " ".join(read.words())) == (packages, again)


@pytest.mark.parametrize(
    ("script", "env", "flags"),
    [
        ("tsc && c8 mocha --bail -r test test", {}, ["--bail", "-r", "test"]),
        ("cross-env TZ=UTC mocha 'test/**/*.js' --watch", {"TZ": "UTC"}, []),
        ("node --expose-gc node_modules/mocha/bin/mocha.js", {"NODE_OPTIONS": "--expose-gc"}, []),
    ],
)
def test_a_scripts_own_flags_are_kept_without_its_paths(write, tmp_path, script, env, flags):
    write("package.json", json.dumps({"scripts": {"test": script}}))
    write("test/a.js", "it('a', () => {});\n")
    package = Package(Launch(cwd=tmp_path, test="test/a.js"))
    assert (package.runner(), package.settings("mocha")) == ("mocha", (env, flags))


@pytest.mark.parametrize("text", ["", "[]", "{", '{"scripts": null}', '{"scripts": {"test": "jest \'"}}'])
def test_a_damaged_package_json_leaves_the_choice_to_the_imports(write, tmp_path, text):
    write("package.json", text)
    write("a.test.js", "import { it } from 'vitest';\n")
    assert Package(Launch(cwd=tmp_path, test="a.test.js")).runner() == "vitest"
