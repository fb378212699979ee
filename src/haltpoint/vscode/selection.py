"""What a call brings to an entry of launch.json, and what it gets."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Any

from haltpoint.core.data import dataclass
from haltpoint.core.errors import HaltpointError
from haltpoint.plan import Plan


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """What the call says. Mappings add to the entry's, and the rest replaces it."""

    cwd: Path
    """What the call's own paths are relative to."""
    inputs: Mapping[str, str] = field(default_factory=dict)
    args: Sequence[str] | None = None
    env: Mapping[str, str | None] = field(default_factory=dict)
    stdin: str | None = None
    script: str | None = None
    tab: str | None = None
    runtime: str | None = None
    adapter: str | None = None
    adapter_args: Mapping[str, Any] = field(default_factory=dict)
    path_map: Mapping[str, str] = field(default_factory=dict)
    program: Path | None = None
    process: str | None = None
    connect: tuple[str, int] | None = None
    record: tuple[str, ...] | None = None
    must_attach: bool = False
    stop_on_entry: bool | None = None
    stops_by_default: bool = False
    """Whether a launched program stops on entry if neither the call nor the entry says."""


@dataclass
class Selection:
    """The sessions to start: one, or those of a compound."""

    plans: list[Plan] = field(default_factory=list)
    left_out: dict[str, HaltpointError] = field(default_factory=dict)
    """The members of a compound that cannot run here."""
    compound: str | None = None
    stop_all: bool = False
