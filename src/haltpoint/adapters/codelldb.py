from haltpoint.adapters.base import Adapter


class CodeLldb(Adapter):
    name = "codelldb"
