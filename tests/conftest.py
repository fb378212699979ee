import os
import sys
import textwrap

import pytest

from tests.support.agent import connected


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A HALTPOINT_HOME of the test's own, so that nothing touches the user's settings or ledger."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HALTPOINT_HOME", str(folder))
    return folder


@pytest.fixture
async def agent(home):
    async with connected() as connected_agent:
        yield connected_agent


@pytest.fixture
def write(tmp_path):
    """Writes a file under the test's folder, from indented text, and gives its path."""

    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write_file


@pytest.fixture(scope="session", autouse=True)
def own_python(tmp_path_factory):
    """Programs run on the interpreter that runs the tests, unless their project has its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # Ours would slow each debugged test.
        # Or a debugged pytest would delete the folders of our earlier runs as it ends, which is slow.
        patch.setenv("PYTEST_DEBUG_TEMPROOT", str(tmp_path_factory.mktemp("inner")))
        patch.delenv("VIRTUAL_ENV", raising=False)
        patch.delenv("CONDA_PREFIX", raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def quick_java_builds():
    """These builds are over before an optimising compiler would pay."""
    flags = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MAVEN_OPTS", flags, prepend=" ")
        patch.setenv("GRADLE_OPTS", f'{flags} "-Dorg.gradle.jvmargs={flags}"', prepend=" ")
        yield
