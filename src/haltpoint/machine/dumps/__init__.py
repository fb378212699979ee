"""Crash dumps."""

from typing import Any

from haltpoint.session.session import Session


async def regions_of(session: Session) -> list[dict[str, Any]] | None:
    return None


async def modules_of(session: Session) -> list[dict[str, Any]] | None:
    return None


async def tebs_of(session: Session) -> dict[int, int] | None:
    return None
