"""From a location as the caller writes it to a breakpoint on a file and line."""

from pathlib import Path

from haltpoint.core.conditions import HitCondition, message_parts
from haltpoint.core.errors import BadRequest, NotSupported, did_you_mean
from haltpoint.core.locations import Location
from haltpoint.core.sources import find_source, project_files, search_source
from haltpoint.core.target import Dump, is_served, relative
from haltpoint.languages import registry
from haltpoint.languages.base import Language
from haltpoint.plan import Plan
from haltpoint.session import functions, texts, unwatched
from haltpoint.session.breakpoints import Breakpoint


class Sources:
    """The source files of one target."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.language = plan.new_language()
        self._last_shown: tuple[str | None, str] = None, ""

    def show_path(self, path: Path | str) -> str:
        """A path as replies print it."""
        if self._last_shown[0] != (text := str(path)):
            short = self.language.short_path(text)
            self._last_shown = text, relative(path, self.plan.root) if short == text else short
        return self._last_shown[1]

    async def breakpoint_at(
        self, location: Location, hit_condition: str | None = None, log_message: str | None = None
    ) -> Breakpoint:
        """A breakpoint with its file found and its line chosen. Raises BadRequest if it could never fire."""
        for expression in (location.condition, *(part for _, part in message_parts(log_message or ""))):
            if expression:
                self._language_of(location.file).check_expression(expression)
        hits = HitCondition.parse(hit_condition) if hit_condition else None
        made = Breakpoint(location=location, hit_condition=hits, log_message=log_message)
        if location.file:
            made.file = await self.find(location.file, must_exist=location.text is not None)
            language = registry.of_file(made.file)
            if self.plan.follows_command and language and language not in registry.JOINED:
                raise NotSupported(
                    f"Only {unwatched.joined()} processes are entered under this command, and "
                    f"{location.file} is {language.title}. Pass its executable as program, "
                    "or its own test command."
                )
            self.place(made)
        elif location.function and self.plan.adapter.breaks_on_source_of_functions:
            made.file = functions.file_of(location.function, self.plan)
            self.place(made)
        return made

    def place(self, breakpoint: Breakpoint) -> None:
        """Sets the line from the location and the file as it is now."""
        texts.place(breakpoint, self._language_of(breakpoint.location.file))

    async def find(self, written: str, must_exist: bool = False) -> Path:
        """The source file that a caller means."""
        target, root = self.plan.target, self.plan.root
        near = [
            root,
            target.cwd,
            *([target.program.parent] if target.program else []),
            *map(Path, target.path_map),
        ]
        found = (
            find_source(written, near)
            or find_source(written, await self.language.source_folders())
            or search_source(written, root)
        )
        if found:
            return found
        if not must_exist and (
            is_served(target) or isinstance(target, Dump) or not self.plan.adapter.needs_source
        ):
            return Path(written)
        suffix = Path(written).suffix
        names = [relative(path, target.cwd) for path in project_files(target.cwd) if path.suffix == suffix]
        nearest = did_you_mean(written, names[:2000], cutoff=0.7) or " Check the path, or pass cwd."
        raise BadRequest(f"There is no file {written[:300]} in {target.cwd}.{nearest}")

    def _language_of(self, file: str | None) -> Language:
        """A run may hold processes in other languages than its target's."""
        own = registry.of_file(file or "") or self.plan.language
        return own(self.plan.target, self.plan.root, self.plan.is_remote)
