"""JavaScript and TypeScript, in a page of a browser."""

from haltpoint.adapters import browsers
from haltpoint.adapters.host import Host
from haltpoint.core.target import Target
from haltpoint.languages.javascript.page_code import PageCode
from haltpoint.languages.javascript.values import PageValues


class Page(PageCode):
    values = PageValues()
    title = "A page in a browser"
    adapters = ("browser",)
    runtimes = ("chrom", "google chrome", "headless_shell", "msedge", "microsoft edge")  # type: ignore[assignment]
    ports = (browsers.USUAL_PORT,)
    toolchain = None  # type: ignore[assignment]
    collector = None  # type: ignore[assignment]
    coverage = None  # type: ignore[assignment]

    async def prepare(self, target: Target, host: Host) -> Target:
        return target
