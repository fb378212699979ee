from haltpoint.adapters.base import Adapter


class Netcoredbg(Adapter):
    name = "netcoredbg"
