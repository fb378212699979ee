"""Changes a few linked objects at random, and says after each change what they look like.

Usage: random_changes.py SEED ROUNDS. With an odd seed, collections change containers as they are being read.
"""

import gc
import random
import sys
from collections import OrderedDict, defaultdict, deque

rng = random.Random(int(sys.argv[1]))


class Plain:
    pass


class Other:
    pass


class Slotted:
    __slots__ = ("a", "b", "c")


class SlottedToo:
    __slots__ = ("a", "b", "c")


class Finalized:
    def __del__(self):
        pass


TWINS = {Plain: Other, Other: Plain, Slotted: SlottedToo, SlottedToo: Slotted, Finalized: Finalized}
MAKERS = [list, dict, set, deque, OrderedDict, defaultdict, Plain, Slotted, Finalized]


def make(depth):
    if depth > 2 or rng.random() < 0.3:
        return rng.randrange(1000, 9000)  # A new object each time, so addresses are soon used again.
    made = rng.choice(MAKERS)()
    change(made, depth)
    return made


def parts(value):
    if type(value) in TWINS:
        return {name: getattr(value, name) for name in "abc" if hasattr(value, name)}
    if isinstance(value, dict):
        return dict(value)
    return dict(enumerate(sorted(value) if type(value) is set else value))


def change(value, depth):
    name, luck = rng.choice("abc"), rng.random()
    if type(value) is set:
        value.difference_update(sorted(value)[: len(value) // 2])
        value.update(range(50) if luck < 0.2 else ())
        value.difference_update(range(50))
        value.add(make(3))
    elif type(value) in TWINS:
        if luck < 0.1:
            value.__class__ = TWINS[type(value)]
        elif luck < 0.2 and hasattr(value, "__dict__"):
            value.__dict__ = {}
        elif luck < 0.6 and hasattr(value, name):
            delattr(value, name)
        if luck > 0.4:
            setattr(value, name, make(depth + 1))
    elif isinstance(value, dict):
        value.pop(name, None)
        for key in range(50) if luck < 0.2 else ():
            value[key] = key
            del value[key]
        if luck < 0.7:
            value[name] = make(depth + 1)
    else:
        value.extend(range(70) if luck < 0.2 else ())
        while len(value) > 2:
            del value[0]
        value.reverse()
        value.append(make(depth + 1))


def change_one(root):
    value, depth = root, 0
    while (inner := [each for each in parts(value).values() if type(each) is not int]) and rng.random() < 0.8:
        value, depth = rng.choice(inner), depth + 1
    change(value, depth)


def outline(value):
    if type(value) is int:
        return value
    return type(value).__name__, sorted((key, outline(each)) for key, each in parts(value).items())


def churn(phase, info):
    for each in CHURNED if phase == "stop" else ():
        if len(each) > 20:
            each.clear()
        else:
            (each.extend if hasattr(each, "extend") else each.update)(dict.fromkeys(range(1000, 1040)))


CHURNED = [[], {}, set(), deque(), OrderedDict()]


def unrecorded(code):
    inner = tuple(unrecorded(each) if type(each) is type(code) else each for each in code.co_consts)
    return code.replace(co_filename="<unrecorded>", co_consts=inner)


for function in (make, parts, change, change_one, outline, churn):
    function.__code__ = unrecorded(function.__code__)


def main(churned):
    root = Plain()
    for _ in range(int(sys.argv[2])):
        if churned:
            gc.set_threshold(rng.randint(1, 30))
        change_one(root)
        expected = repr(outline(root))
        assert expected  # mark: compare
    gc.callbacks.clear()


if int(sys.argv[1]) % 2:
    gc.callbacks.append(churn)
main(CHURNED if gc.callbacks else None)
