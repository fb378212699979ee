"""Defines a class for each query's rows."""

import sys

import attr


def run_query(number):
    row = attr.make_class("Row", ["id", "name", "price"])
    return row(number, "pen", 3).price


print("done", sum(run_query(number) for number in range(int(sys.argv[1]))))
