from haltpoint.adapters.base import Adapter


class Rdbg(Adapter):
    name = "rdbg"
