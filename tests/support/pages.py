"""The React application in tests/programs/page, served on loopback. Import the `shop` fixture to use it.

Its buttons: #add works, #pay throws, #save rejects after a request that fails, and #tax starts a worker.
"""

import contextlib
import dataclasses
import shutil
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.agent import PROGRAMS, at, running

_SERVE = """
const { createServer } = await import("vite");
const server = await createServer({ logLevel: "error", server: { host: "127.0.0.1", port: 0 } });
await server.listen();
await server.environments.client.depsOptimizer.scanProcessing;
console.log(server.resolvedUrls.local[0]);
process.stdin.on("end", process.exit).resume();
"""


@dataclasses.dataclass
class Site:
    root: Path
    url: str

    def at(self, name, mark):
        return at(self.root / "src" / name, mark)


def project(folder):
    """A copy of the application, with its packages. Vite writes its cache into the copy's node_modules."""
    packages = Path(needs.variable("HALTPOINT_TEST_WEB", "the set of web packages"), "node_modules")
    shutil.copytree(PROGRAMS / "page", folder)
    (folder / "node_modules").mkdir()
    for package in packages.iterdir():
        needs.link(folder / "node_modules" / package.name, package)
    return folder


@contextlib.asynccontextmanager
async def under_vite(root):
    async with running(needs.program("node"), "--input-type=module", "-e", _SERVE, cwd=root) as server:
        assert server.first_line.startswith("http://127.0.0.1:"), server.first_line
        yield Site(root, server.first_line)


@pytest.fixture
async def shop(tmp_path):
    needs.browser()
    async with under_vite(project(tmp_path / "shop")) as site:
        yield site
