"""What `compare` is asked."""

from collections.abc import Sequence
from dataclasses import dataclass

from haltpoint.core.target import Variables


@dataclass(frozen=True)
class CompareQuestion:
    passing: Sequence[str] = ()
    """The caller's choice of passing tests, as written. Empty to have them chosen."""
    passing_args: Sequence[str] | None = None
    passing_env: Variables | None = None
    packages: Sequence[str] = ()
    """Installed packages to treat as the user's own code."""
    runs: int = 20
    """The most repeats."""

    @property
    def has_passing_run(self) -> bool:
        return self.passing_args is not None or self.passing_env is not None
