from haltpoint.core.checking import Checker, Invalid
from haltpoint.core.settings import AdapterSettings, Settings, WorkspaceSettings
from haltpoint.tools.toolsets import TOOLSETS, tools_of

ITEMS = [
    None,
    True,
    0,
    -1,
    1,
    70_000,
    2**53 + 1,
    1.0,
    "",
    "7",
    "007",
    "٧",
    " 7",
    "true",
    "json",
    "a\n",
    "\ud800",
    "\0",
]
VALUES = [*ITEMS, *([each] for each in ITEMS), *({"args": each} for each in ITEMS), {1: "a"}, ("a",)]


def outcome(check, value):
    try:
        found = check(value)
    except Invalid as error:
        return str(error)
    return type(found), found


def test_shortcut_agrees_with_pydantic_on_every_parameter_and_setting():
    actions = [each for tool in tools_of(TOOLSETS).values() for each in tool.actions.values()]
    annotations = {each.annotation for action in actions for each in action.parameters.values()}
    annotations |= {
        e for table in (Settings, AdapterSettings, WorkspaceSettings) for e in table.fields.values()
    }

    for checker in map(Checker, annotations):
        for value in VALUES:
            assert outcome(checker.check, value) == outcome(checker.check_with_pydantic, value)
