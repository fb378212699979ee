"""Attributes read without a `__dict__` are those that it would hold."""

import gc
import random
import sys

import pytest

from haltpoint.inside import inline


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="only the layouts of 3.11 to 3.13 are known")
def test_attributes_and_changes_are_seen_with_no_dict_made():
    class Box:
        pass

    chance = random.Random(1)
    for _ in range(50):
        box, expected = Box(), {}
        for _ in range(20):
            before, name = inline.read(box), chance.choice("abcdef")
            assert before.memory == before.contents
            if name in expected and chance.random() < 0.5:
                delattr(box, name)
                del expected[name]
            else:
                expected[name] = object()
                setattr(box, name, expected[name])
            after = inline.read(box)
            assert list(zip(after.names, after.values, strict=True)) == list(expected.items())
            assert before.memory != before.contents
        assert dict not in map(type, gc.get_referents(box))
        assert vars(box) == expected
        assert after.memory != after.contents
        assert inline.read(box) is None
