"""The cases. Each one's `functions` were read from the difference between its two releases."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    name: str
    program: str
    package: str
    """As its registry names it."""
    faulty: str
    fixed: str
    file: str
    """How the path of the file that the fix changed ends. A jar has no files."""
    functions: tuple[str, ...]
    """Those in it whose cost the fix removed."""
    what: str = "time"
    lines: range = range(0)
    """Lines of the faulty release that the fix changed, where they are in a function with no name."""
    args: tuple[str, ...] = ()


_ATTRS = ("records.py", "attrs", "21.2.0", "21.3.0", "attr/_make.py")
_FILENAMES = "_generate_unique_filename"

# fmt: off
CASES = (
    Case("tornado", "cookies.py", "tornado", "6.4.1", "6.4.2", "httputil.py", ("_unquote_cookie",)),
    Case("attrs", *_ATTRS, (_FILENAMES,), args=("800",)),
    Case("python-multipart", "uploads.py", "python-multipart", "0.0.17", "0.0.18", "multipart.py", (),
         lines=range(1400, 1404)),
    Case("attrs-leak", *_ATTRS, (_FILENAMES, "_make_method"), "memory", args=("600",)),
    Case("dateutil-leak", "zones.py", "python-dateutil", "2.7.5", "2.8.0", "tz/_factories.py", ("__call__",),
         "memory"),
    Case("toposort", "build_order.js", "toposort", "1.0.7", "2.0.2", "index.js", ("visit", "uniqueNodes"),
         lines=range(46, 49)),
    Case("moment", "mail_dates.js", "moment", "2.29.3", "2.29.4", "moment.js", ("preprocessRFC2822",)),
    Case("debug-leak", "loggers.js", "debug", "4.1.1", "4.3.1", "src/common.js", ("createDebug",), "memory"),
    Case("yaml", "nested_yaml.go", "gopkg.in/yaml.v2", "v2.2.5", "v2.2.6", "scannerc.go",
         ("yaml_parser_stale_simple_keys",)),
    Case("x-net", "formulas.go", "golang.org/x/net", "v0.32.0", "v0.33.0", "html/foreign.go",
         ("htmlIntegrationPoint",)),
    Case("jsoup", "Rows.java", "org.jsoup:jsoup", "1.10.2", "1.10.3", "",
         ("Element.children", "Element.nextElementSibling")),
)
# fmt: on

HEALTHY = ("healthy.py", "healthy.js")
