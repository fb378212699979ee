"""Builds the profiler into a program through `-overlay`, which leaves its files as they are."""

import contextlib
import dataclasses
import hashlib
import json
import os
import re
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.core.folders import cache_folder
from haltpoint.core.target import Launch
from haltpoint.inside.boot import FOLDER as INSIDE
from haltpoint.languages.building import build_failure, find_tool
from haltpoint.languages.go import build
from haltpoint.languages.go.command import HINDER_DEBUGGING, GoCommand
from haltpoint.languages.go.syntax import GRAMMARS
from haltpoint.languages.syntax.outline import Outline
from haltpoint.process.system import split_arguments

# Each text follows what it is found by, on the same line, so that no line moves.
_PPROF_ADDITIONS = {
    r"(?s)\nfunc StartCPUProfile\(.*?defer cpu\.Unlock\(\)": "; hpYieldCPU()",
    r"(?s)\nfunc StopCPUProfile\(.*?<-cpu\.done": "; hpTakeCPU()",
    r"data, tags, eof := readProfile\(\)": "; hpCount(data)",
}
_TIMERS = b"//go:linkname hpNextTimer runtime.timeSleepUntil\nfunc hpNextTimer() int64"
_NO_TIMERS = b"func hpNextTimer() int64 { return 0 }"
_IMPORT, _DEFER = b'; import haltpointPprof "runtime/pprof"', b" defer haltpointPprof.HaltpointLeavesMain();"


async def instrumented(host: Host, target: Launch, folder: Path) -> Launch:
    """The target with an optimised build that holds the profiler. The overlay's files go into `folder`."""
    given, place = GoCommand.of(target.command), target.program or target.cwd
    if given.verb:
        cwd = target.cwd / (given.flags.get("C") or "")
    elif build.is_source(place):
        cwd = place if place.is_dir() else place.parent
    else:
        return target
    env = {**target.environment(), "PWD": os.path.realpath(cwd)}
    go = given.go if given.verb else str(find_tool("go", "Go"))
    done = await host.build([go, "env", "-json", "GOROOT", "GOMODCACHE", "GOFLAGS", "GOVERSION"], cwd, env)
    if done.code:
        raise build_failure("go", done.stderr)
    settings = json.loads(done.stdout)
    root = Path(settings["GOROOT"])
    how = build.Optimised(go, {})
    if settings["GOMODCACHE"] and root.is_relative_to(settings["GOMODCACHE"]):
        root = _linked(root)
        how = build.Optimised(str(root / "bin" / "go"), {"GOROOT": str(root), "GOTOOLCHAIN": "local"})

    own = GoCommand.of(["go", "build", *split_arguments(settings["GOFLAGS"]), *build.own_flags(target)])
    flags = own.flags | given.flags
    replaced = _users_overlay(cwd, flags.get("overlay"))
    amended = _runtime_files(root, settings["GOVERSION"])
    linking = _linking(root, flags.get("ldflags"), amended)
    package = await _package_run(host, given, cwd, env) if given.verb == "run" else cwd
    for file in package.resolve().glob("*.go") if given.verb != "test" and not target.test else ():
        source = replaced.get(str(file), str(file))
        if os.path.isfile(source) and (text := _with_profiler(Path(source).read_bytes())):
            amended[file] = b"//line %s:1:1\n%s" % (os.fsencode(file), text)  # For the compiler's errors.
    for number, (file, text) in enumerate(amended.items()):
        (copy := folder / f"{number}.go").write_bytes(text)
        replaced[str(file)] = str(copy)
    (overlay := folder / "overlay.json").write_text(json.dumps({"Replace": replaced}), encoding="utf-8")

    if dropped := [f"-{name}" for name in HINDER_DEBUGGING if name in given.flags]:
        host.note(f"The profiled run leaves out {', '.join(dropped)}.")
    ours = {"overlay": str(overlay), **linking}
    given.flags |= ours
    arguments = {
        **target.adapter_args,
        build.OPTIMISED: how,
        "buildFlags": [*build.own_flags(target), "-trimpath=false", *(f"-{k}={v}" for k, v in ours.items())],
    }
    return dataclasses.replace(target, adapter_args=arguments, command=given.words() if given.verb else ())


def _linked(root: Path) -> Path:
    """Another path to a downloaded toolchain, since go takes no overlay for the module cache."""
    link = cache_folder() / f"go-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"
    try:
        link.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            link.symlink_to(root, target_is_directory=True)
    except OSError as error:
        raise NotSupported(f"Cannot link to {root}: {error}. Install that release of Go.") from error
    return link


def _users_overlay(cwd: Path, name: str | None) -> dict[str, str]:
    try:
        given = json.loads((cwd / name).read_bytes())["Replace"] if name else {}
        return {os.path.abspath(cwd.resolve() / old): new and str(cwd / new) for old, new in given.items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise BadRequest(f"Cannot read the overlay {name}: {error}. Correct -overlay.") from error


def _runtime_files(root: Path, version: str) -> dict[Path, bytes]:
    """Only runtime/pprof changes, so little is compiled again. Every test executable imports it."""
    package = root / "src" / "runtime" / "pprof"
    has_hooks = (root / "src" / "internal" / "runtime" / "exithook").is_dir()
    text = (package / "pprof.go").read_text(encoding="utf-8") if has_hooks else ""
    for pattern, addition in _PPROF_ADDITIONS.items():
        text, count = re.subn(pattern, rf"\g<0>{addition}", text, count=1)
        if not count:
            raise NotSupported(
                f"profile cannot build with {version}: it knows Go 1.23 to 1.26. "
                "Choose one with GOTOOLCHAIN in env, or use go test -cpuprofile."
            )
    added = {package / each.name: each.read_bytes() for each in Path(INSIDE, "go").glob("*.go")}
    return {package / "pprof.go": text.encode(), **added}


def _linking(root: Path, own: str | None, amended: dict[Path, bytes]) -> dict[str, str]:
    """The flags that let the profiler read the runtime's timers. Where it cannot, it takes one to be set."""
    is_known = b"\nfunc timeSleepUntil() int64 {" in (root / "src" / "runtime" / "time.go").read_bytes()
    if is_known and (own or "-").lstrip().startswith(("-", "all=")):  # Other patterns may leave main out.
        return {"ldflags": f"{own or ''} -checklinkname=0".strip()}
    amended |= {file: text.replace(_TIMERS, _NO_TIMERS) for file, text in amended.items()}
    return {}


async def _package_run(host: Host, given: GoCommand, cwd: Path, env: dict[str, str]) -> Path:
    name = next(iter(given.packages), ".")
    if name.endswith(".go"):
        return (cwd / name).parent
    if "@" in name:
        raise NotSupported(f"{name} is built in the module cache. Clone it, and pass its folder as program.")
    flags = {flag: value for flag, value in given.flags.items() if flag in ("tags", "mod", "modfile")}
    done = await host.build(GoCommand(given.go, "list", flags | {"f": "{{.Dir}}"}, [name]).words(), cwd, env)
    if done.code:
        raise build_failure("go", done.stderr)
    return Path(done.stdout.partition("\n")[0])


def _with_profiler(source: bytes) -> bytes | None:
    """The source of a file that holds a program's main, amended. None for any other file."""
    if not re.search(rb"\bfunc\s+main\b", source):
        return None
    code = Outline(GRAMMARS[0], source.decode("utf-8-sig", "replace").split("\n"))
    clause = code.root.child("package_clause")
    functions = (each for each in code.root.named if each.type == "function_declaration")
    body = next((each.child("body") for each in functions if each.text_of("name") == "main"), None)
    if not (clause and body and code.package() == "main"):
        return None
    text, start = code.root.source, body.start + 1
    return text[: clause.end] + _IMPORT + text[clause.end : start] + _DEFER + text[start:]
