import unittest

from more_itertools import split_after


def split(text, **options):
    return ["".join(group) for group in split_after(text, lambda letter: letter == ".", **options)]


class Split(unittest.TestCase):
    def test_no_limit(self):
        self.assertEqual(split("a.b."), ["a.", "b."])

    def test_limit_not_reached(self):
        self.assertEqual(split("a.b", maxsplit=2), ["a.", "b"])

    def test_limit_at_the_end(self):
        self.assertEqual(split("a.", maxsplit=1), ["a."])
