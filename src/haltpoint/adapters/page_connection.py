"""A connection to js-debug about a page, or one of its workers."""

from haltpoint.adapters.js_connection import JsConnection


class PageConnection(JsConnection):
    pass
