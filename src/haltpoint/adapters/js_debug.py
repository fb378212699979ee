from haltpoint.adapters.base import Adapter


class JsDebug(Adapter):
    name = "js-debug"
