import dataclasses

import pytest

from haltpoint.core import data


def behaviour(decorator, options):
    @decorator(**options)
    class Base:
        name: str
        parts: tuple = dataclasses.field(default_factory=tuple)

    @decorator(**options)
    class Leaf(Base):
        hidden: int = dataclasses.field(default=0, repr=False, compare=False)

    def outcome(action):
        try:
            return action()
        except (TypeError, AttributeError) as error:
            return type(error)

    leaf = Leaf(name="a")
    actions = (
        lambda: (repr(leaf), repr(Base(name="a")), vars(leaf).copy()),
        lambda: (leaf == dataclasses.replace(leaf, hidden=1), leaf == Leaf(name="b"), leaf == Base(name="a")),
        lambda: len({leaf, Leaf(name="a")}),
        lambda: Leaf("a").name,
        Leaf,
        lambda: setattr(leaf, "name", "b"),
        lambda: delattr(leaf, "hidden"),
    )
    return [outcome(each) for each in actions]


@pytest.mark.parametrize("options", [{}, {"frozen": True}, {"eq": False, "kw_only": True}])
def test_methods_made_on_first_use_act_as_the_standard_ones(options):
    assert behaviour(data.dataclass, options) == behaviour(dataclasses.dataclass, options)
