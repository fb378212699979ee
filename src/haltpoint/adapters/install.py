"""Installing a debugger into haltpoint's own folder."""

from haltpoint.core.errors import NotSupported

INSTALLABLE: tuple[str, ...] = ()


async def install(name: str) -> str:
    """Installs the adapter, and says what was done."""
    raise NotSupported(f"haltpoint cannot install {name}.")
