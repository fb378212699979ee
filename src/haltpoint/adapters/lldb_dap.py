from haltpoint.adapters.base import Adapter


class LldbDap(Adapter):
    name = "lldb-dap"
