"""Why no loaded script has the code of a breakpoint's file."""

from pathlib import Path

from haltpoint.core.sources import source_lines
from haltpoint.core.target import relative
from haltpoint.languages.base import Unbound

_SCRIPTS = (".js", ".mjs", ".cjs")


def explain(asked: Unbound, root: Path) -> str | None:
    file = asked.file
    if file is None or not asked.loaded:
        return None
    if file.suffix in _SCRIPTS:
        return "the program has not loaded this file, nor a bundle with a source map for it"
    for script in map(Path, asked.loaded):
        if script.stem == file.stem and script.suffix in _SCRIPTS and "node_modules" not in script.parts:
            has_map = any("sourceMappingURL=" in line for line in source_lines(script)[-3:])
            lack = "whose source map does not lead to this line" if has_map else "which has no source map"
            return f"it loaded {relative(script, root)}, {lack}. Rebuild with source maps, or break there"
    return "no loaded script has a source map for this file. It binds when one is loaded: build with them"
