"""A connection to js-debug about a page, or one of its workers."""

from haltpoint.adapters.page_code import MappedConnection


class PageConnection(MappedConnection):
    pass
