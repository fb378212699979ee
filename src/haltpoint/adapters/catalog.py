"""The known adapters, and the choice of one for a target."""

from haltpoint.adapters.base import Adapter, Host
from haltpoint.adapters.debugpy import Debugpy
from haltpoint.core.errors import BadRequest, did_you_mean
from haltpoint.core.settings import AdapterSettings, Settings
from haltpoint.core.target import Target

BUILT_IN: dict[str, type[Adapter]] = {kind.name: kind for kind in (Debugpy,)}


def create(target: Target, host: Host) -> Adapter:
    name = choose(target, host.settings)
    return BUILT_IN.get(name, Adapter)(
        name, target, host.settings.adapters.get(name, AdapterSettings()), host
    )


def choose(target: Target, settings: Settings) -> str:
    known = [*BUILT_IN, *settings.adapters]
    if target.adapter:
        if target.adapter not in known:
            raise BadRequest(f"Unknown adapter {target.adapter}.{did_you_mean(target.adapter, known)}")
        return target.adapter
    suffix = target.program.suffix.lower() if target.program else ""
    return next((name for name, own in settings.adapters.items() if suffix in own.extensions), "debugpy")


async def install(name: str, settings: Settings) -> str:
    if name not in BUILT_IN:
        raise BadRequest(f"There is no adapter {name[:50]} to install.{did_you_mean(name, BUILT_IN)}")
    return await BUILT_IN[name].install()
