from haltpoint.adapters.base import Adapter


class Delve(Adapter):
    name = "dlv"
