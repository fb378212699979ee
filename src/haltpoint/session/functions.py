"""Finds a function in the project's sources, for a debugger that has no function breakpoints."""

from collections.abc import Iterator
from pathlib import Path

from haltpoint.core.errors import BadRequest
from haltpoint.core.sources import project_files, source_lines
from haltpoint.core.target import relative
from haltpoint.languages import registry
from haltpoint.languages.syntax.outline import Function
from haltpoint.plan import Plan
from haltpoint.session.texts import functions_named
from haltpoint.session.unbound import nearest_functions

_LONGEST_WRITTEN_LINE, _LISTED = 1000, 5


def file_of(name: str, plan: Plan) -> Path:
    """The file of the one function of that name, which a class or a file's stem may qualify."""
    found = list(_defined(name, plan))
    if len(found) == 1:
        return found[0][0]
    if found:
        places = ", ".join(f"{relative(file, plan.root)}:{each.body[0]}" for file, each in found[:_LISTED])
        raise BadRequest(f"{len(found)} functions are named {name}: {places}. Use FILE.{name}, or file:line.")
    advice = nearest_functions(name, plan) or "use file:line, or pass the project's folder as cwd."
    raise BadRequest(f"No function {name[:100]} was found in {plan.root}; {advice}")


def _defined(name: str, plan: Plan) -> Iterator[tuple[Path, Function]]:
    bare = name.rpartition(".")[2]
    for file in project_files(plan.root):
        language = registry.of_file(file)
        lines = source_lines(file) if language in registry.served_by(plan.adapter) else []
        if not language or not any(bare in line for line in lines):
            continue
        is_built = any("# sourceMappingURL=" in line for line in lines[-3:])
        if not is_built and max(map(len, lines)) <= _LONGEST_WRITTEN_LINE:
            yield from ((file, each) for each in functions_named(name, file, language.outline(file)))
