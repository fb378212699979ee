"""What a language says about its syntax. The defaults suit most languages with braces."""

from collections.abc import Collection, Sequence

from haltpoint.languages.syntax.tree import Mention, Node


class Grammar:
    """The collections hold tree-sitter's node types, unless they say otherwise."""

    functions: Collection[str] = ()
    owners: Collection[str] = ()
    """What qualifies the names of the functions within it."""
    blocks: Collection[str] = ()
    """What holds statements without braces of its own."""
    loops: Collection[str] = ("for_statement", "while_statement", "do_statement")
    returns: Collection[str] = ("return_statement",)
    variables: Collection[str] = ("identifier", "this")
    declarations: Collection[tuple[str, str]] = ()
    """Each node that declares variables, with the field that names them."""
    constants: Collection[str] = ("variable_declarator",)
    """What gives a `name` a `value` outside any function."""
    call_marks: Collection[str] = ("(", "::")
    """The tokens before which a name is no value."""
    not_code: Collection[str] = ()
    """The tokens that never run."""
    builtins: Collection[str] = ()
    """The names of the globals that are not worth showing."""
    lock_methods: Collection[str] = ()
    """The names of the methods that take a lock."""
    members_are_calls = False
    separator = "."
    """What joins the parts of a qualified name."""

    def __init__(self, package: str, suffixes: str, function: str = "language") -> None:
        """`function` is the one in the grammar's `package` that gives it to tree-sitter."""
        self.package, self.function, self.suffixes = package, function, suffixes.split()

    def is_function(self, node: Node) -> bool:
        return node.type in self.functions and node.child("body") is not None

    def is_loop(self, node: Node) -> bool:
        return node.is_named and node.type in self.loops

    def is_statement(self, node: Node) -> bool:
        """Whether a node is code that block coverage counts, and that is worth showing by itself."""
        return False

    def is_arm(self, node: Node) -> bool:
        """Whether block coverage counts a node apart from the statement that decides if it runs."""
        return False

    def is_variable(self, token: Node) -> bool:
        return token.type in self.variables and token.field not in ("type", "method")

    def is_guarded(self, node: Node) -> bool:
        """Whether the program catches or expects an error from within a node."""
        return node.field == "body" and node.parent.child("catch_clause") is not None

    def runs_on_load(self, node: Node) -> bool:
        """Whether a node at the top of a file does anything when the file is loaded."""
        return False

    def marks_module(self, node: Node) -> bool:
        """Whether a node at the top of a file shows that the file is a module, and no script."""
        return False

    def name(self, node: Node) -> list[Node]:
        """The name of a function or an owner, after the qualifiers that are written with it."""
        return [each for each in node.children if each.field == "name"]

    def parameters(self, function: Node) -> list[Node]:
        return [each for each in function.children if each.field in ("receiver", "parameters", "parameter")]

    def returns_nothing(self, function: Node) -> bool:
        return False

    def has_plain_result(self, function: Node) -> bool:
        """Whether it returns its result as C would, which is how native debuggers read one."""
        return True

    def first_stop(self, body: Node) -> Node | None:
        """Exactly where in a function's body the runtime first stops, if that is known."""
        return None

    def test_title(self, function: Node) -> str | None:
        """The title under which a function is given to a test runner."""
        return None

    def branches(self, node: Node) -> list[Node] | None:
        """The parts of a node that may give its value, with no `return`. None if it is a value itself."""
        return []

    def interpolated(self, token: Node) -> list[str]:
        """The variables in a string that the grammar leaves unparsed."""
        return []

    def is_held(self, lock: Mention, later: Sequence[Mention], here: Node) -> bool:
        """Whether a lock that was taken is still held at the token `here`, given what lies between."""
        return False
