"""What a request to install a debugger comes to, whichever name it goes by."""

from haltpoint.adapters import install
from haltpoint.adapters.catalog import ALIASES, BUILT_IN
from haltpoint.core.errors import BadRequest, NotSupported, did_you_mean
from haltpoint.core.settings import Settings

_SPELLINGS = {
    "js": "node",
    "ts": "node",
    ".net": "dotnet",
    "c#": "dotnet",
    "csharp": "dotnet",
    "golang": "go",
}


def obtain(wanted: str, settings: Settings) -> install.Job | str:
    """The install of an adapter or a language's adapter; or a sentence, if there is nothing to do."""
    word = wanted.strip().lower()
    word = _SPELLINGS.get(word, word)
    names = (word,) if word in BUILT_IN else ALIASES.get(word)
    if names is None and wanted in settings.adapters:
        raise NotSupported(
            f"{wanted} is declared in the settings, so haltpoint cannot install it. Install its command."
        )
    if names is None:
        raise BadRequest(
            f"There is no adapter {wanted[:50]}.{did_you_mean(word, BUILT_IN)} "
            f"haltpoint can install: {', '.join(install.INSTALLABLE)}."
        )
    for name in names:
        if name == "debugpy":
            return "debugpy is already installed: it ships with haltpoint."
        if name in install.INSTALLABLE:
            return install.begin(name)
        if found := BUILT_IN[name].find():
            return f"{name} is already installed: {found[0]}."
    raise NotSupported(f"haltpoint cannot install {names[0]}. {BUILT_IN[names[0]].how_to_get}")
