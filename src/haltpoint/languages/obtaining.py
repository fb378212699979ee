"""What a request to install a debugger comes to, whichever name it goes by."""

from haltpoint.adapters import install
from haltpoint.adapters.registry import ADAPTERS
from haltpoint.core.errors import BadRequest, NotSupported, did_you_mean
from haltpoint.core.settings import Settings
from haltpoint.languages.registry import adapters_named


def obtain(wanted: str, settings: Settings) -> install.Job | str:
    """The install of an adapter or a language's adapter; or a sentence, if there is nothing to do."""
    names = adapters_named(wanted)
    if not names and wanted in settings.adapters:
        raise NotSupported(
            f"{wanted} is declared in the settings, so haltpoint cannot install it. Install its command."
        )
    if not names:
        raise BadRequest(
            f"There is no adapter {wanted[:50]}.{did_you_mean(wanted.lower(), ADAPTERS)} "
            f"haltpoint can install: {', '.join(install.INSTALLABLE)}."
        )
    for name in names:
        if name == "debugpy":
            return "debugpy is already installed: it ships with haltpoint."
        if name in install.INSTALLABLE:
            return install.begin(name)
        if found := ADAPTERS[name].find():
            return f"{name} is already installed: {found[0]}."
    raise NotSupported(f"haltpoint cannot install {names[0]}. {ADAPTERS[names[0]].how_to_get}")
