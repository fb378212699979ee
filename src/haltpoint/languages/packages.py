"""Which installed package a profiled frame is in, and what a frame says of its stack, in every language."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from haltpoint.core.profiles import Site, TimeSpent

_INSTALLED = tuple(
    re.compile(each)
    for each in (
        r"(.*/(?:site|dist)-packages/)([^/.]+)",
        r"(.*/node_modules/)((?:@[^/]+/)?[^/]+)",
        r"(.*/pkg/mod/)(?!golang\.org/toolchain)([^@]+)@",
        r"(.*/vendor/)([^/]+\.[^/]+/[^/]+(?:/[^/]+(?=/))?)(?=.*\.go$)",
        r"(.*/registry/src/[^/]+/)([^/]+?)-\d+\.\d+\.\d",
        r"(.*/git/checkouts/)([^/]+)-[0-9a-f]+/",
        r"(.*/vendor/)([^/]+)/",
    )
)
_STANDARD = re.compile(r"(.*/(?:lib/python3\.\d+t?|Lib)/)([^/.]+)")
_CLASS = re.compile(r"((?:[a-z_][a-z0-9_]*\.)+)[A-Z][\w$]*\.")
_STANDARD_CLASSES = ("java.", "javax.", "jdk.", "sun.", "com.sun.", "kotlin.", "scala.")
_TOOLS = re.compile(
    r"_?pytest\w*|pluggy|xdist|execnet|coverage|tox|nox|_distutils_hack|_virtualenv|__editable__\w*"
    r"|@?(vitest|jest|babel)([-/].*)?|vite(-node)?|tinypool|mocha|chai|expect|tsx|ts-node|npm|@npmcli/.*|yarn"
    r"|pnpm|corepack|pirates|github\.com/stretchr/testify"
    r"|(org\.(junit|testng|gradle|apache\.maven|codehaus\.plexus)|junit|worker\.org)(\..*)?"
)
_LOADING = re.compile(
    r"_find_and_load|_gcd_import|<module>|(Module|Function)\._load|require|wrapModuleLoad|requireModule\w*"
    r"|.*ClassLoader\.loadClass"
)
_TEST_FILE = re.compile(
    r"(^|/)(tests?|__tests__|spec)/|(^|/)(test_[^/]*|conftest\.py|tests?\.\w+)$|([._-](test|spec)|Tests?)\.\w+$"
)
_MAIN_THREAD = re.compile(r"(?i)main|MainThread|Test worker")
_MAIN_FUNCTIONS = frozenset({"main", "main.main", "runtime.main", "testing.tRunner"})
_THREAD_START = re.compile(
    r"(.*\.)?(_bootstrap(_inner)?|Thread\.run(With)?|runtime\.main|_?start(_thread)?|_*clone3?|__libc_start\w*)|run"
    r"|std::.*|core::.*|execute_native_thread_routine|"
)
_AWAITS_OTHERS = re.compile(
    r"(?i)join|wait(?!ing)|acquire|lock\b|futex|semacquire|park|chanrecv|chansend|select|poll|accept|barrier"
    r"|serve|communicate|queue\.(get|take)|mpsc|mpmc|multiprocessing"
)
_AWAITS_OUTSIDE = re.compile(r"(?i)sleep|\b(read|recv|write|send|connect)(_into|into|line|all|from)?$")


class Package(NamedTuple):
    name: str
    folder: str = ""
    """Where it is installed, beside others."""
    is_standard: bool = False

    @property
    def is_tool(self) -> bool:
        """It runs, loads or measures tests."""
        return bool(_TOOLS.fullmatch(self.name))


def package_of(site: Site) -> Package | None:
    """For a frame that is not the project's own."""
    path = site.file.replace("\\", "/")
    for pattern in (*_INSTALLED, _STANDARD):
        if found := pattern.match(path):
            # Go's module cache writes a capital as `!` and the small letter.
            name = re.sub(r"!(\w)", lambda letter: letter[1].upper(), found[2])
            return Package(name, found[1], pattern is _STANDARD)
    if (not path or path.endswith((".java", ".kt"))) and (found := _CLASS.match(site.function)):
        return Package(".".join(found[1].split(".")[:-1][:3]), "", found[1].startswith(_STANDARD_CLASSES))
    return None


def is_in(site: Site, package: Package, written: str) -> bool:
    """Whether a caller who has written that name means this frame of a package."""
    wanted, name = _plain(written), _plain(package.name)
    if not package.folder:
        return f".{wanted}." in f".{_plain(site.function)}"
    rest = _plain(re.sub(r"@v[^/]*|!", "", site.file.replace("\\", "/")[len(package.folder) :]))
    return (
        wanted == name
        or ("." in name and f"/{wanted}/" in f"/{name}/")
        or rest.startswith((f"{wanted}/", f"{wanted.replace('.', '/')}/", f"{wanted.replace('.', '/')}.py"))
        or package.name in _import_names(package.folder, wanted)
    )


@functools.lru_cache(maxsize=64)
def _import_names(folder: str, wanted: str) -> frozenset[str]:
    """A Python distribution, such as PyYAML, may be imported by another name."""
    return frozenset(
        re.split(r"[/.,]", line)[0]
        for record in Path(folder).glob("*.dist-info/RECORD")
        if _plain(record.parent.name.partition("-")[0]) == wanted
        for line in record.read_text(encoding="utf-8", errors="replace").splitlines()
    )


def _plain(name: str) -> str:
    return name.lower().replace("-", "_")


def is_launcher(file: str) -> bool:
    """Whether a file is a command that a package has installed in a Python environment."""
    folder = Path(file).parent
    return folder.name in ("bin", "Scripts") and any(folder.glob("python*"))


def is_loading(site: Site) -> bool:
    """Whether a library's frame imports a module or loads a class."""
    return bool(_LOADING.fullmatch(site.function))


def is_test_file(relative_path: str) -> bool:
    return bool(_TEST_FILE.search(relative_path.replace("\\", "/")))


def main_thread(spent: Sequence[TimeSpent]) -> set[TimeSpent]:
    """Those of a process's stacks that are its main thread's, or a test's."""
    named = {each for each in spent if _MAIN_THREAD.fullmatch(each.thread)}
    rooted = {each for each in spent if any(site.function in _MAIN_FUNCTIONS for site in each.calls[:8])}
    unnamed = {each for each in spent if not each.thread}
    # Goroutines have no names, so only their stacks tell them apart.
    has_goroutines = any(site.file.endswith(".go") for each in spent for site in each.calls[:1])
    return named or (rooted if has_goroutines or not unnamed else unnamed)


def starts_thread(site: Site) -> bool:
    """Whether a library's frame only starts a thread, unlike a pool's or a server's that hands out work."""
    return bool(_THREAD_START.fullmatch(site.function))


def awaits_others(callees: tuple[Site, ...], statement: str) -> bool:
    """Whether a wait is for other threads, processes or work to do, and not a sleep or a transfer."""
    names = [f"{Path(each.file).parent.name}/{Path(each.file).stem}.{each.function}" for each in callees]
    if any("multiprocessing" in each for each in names):
        return True
    if any(map(_AWAITS_OUTSIDE.search, names)) and not any("communicate" in each for each in names):
        return False
    is_sleep = "sleep" in statement.lower()
    return not is_sleep and any(map(_AWAITS_OTHERS.search, names or [statement]))
