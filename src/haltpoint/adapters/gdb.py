from haltpoint.adapters.base import Adapter


class Gdb(Adapter):
    name = "gdb"
