"""`MODULE N [LEFT_OUT...]` runs every Nth test, and adds a line of JSON to the report as each one ends."""

import importlib
import json
import os
import sys
import unittest
from collections.abc import Iterator
from typing import Any

OUTPUT = importlib.import_module("unchanged_output").PATH
REPORT = os.path.join(os.path.dirname(OUTPUT), "report")


class Reporter(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.process = os.getpid()
        self.reported = dict.fromkeys(("errors", "failures", "skipped", "expectedFailures"), 0)

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        self.report(test.id())

    def startTest(self, test: unittest.TestCase) -> None:
        self.report_fixtures()
        super().startTest(test)

    def report_fixtures(self) -> None:
        """What a class's or module's set-up raised, between two tests."""
        for kind, count in self.reported.items():
            if news := getattr(self, kind)[count:]:
                self.report(news[0][0].id())

    def report(self, name: str) -> None:
        status, message = "passed", ""
        for kind in reversed(self.reported):
            entries = getattr(self, kind)
            if len(entries) > self.reported[kind]:
                status, message = kind, entries[self.reported[kind]][1]
            self.reported[kind] = len(entries)
        if os.getpid() == self.process:
            sys.stdout.flush()
            sys.stderr.flush()
            line = {"name": name, "status": status, "message": message, "end": os.path.getsize(OUTPUT)}
            with open(REPORT, "a", encoding="utf-8") as file:
                file.write(json.dumps(line) + "\n")


def tests_of(suite: Any) -> Iterator[unittest.TestCase]:
    for each in suite:
        yield from tests_of(each) if isinstance(each, unittest.TestSuite) else [each]


if __name__ == "__main__":
    module, step, *left_out = sys.argv[1:]
    support = importlib.import_module("test.support")
    # As regrtest does by default: no network, and no tests that take minutes or gigabytes.
    vars(support).update(verbose=0, use_resources=() if sys.version_info < (3, 13) else {})
    loaded = tests_of(unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(module)))
    wanted = [test for test in loaded if test.id().rpartition(".")[2] not in left_out]
    suite = unittest.TestSuite(wanted[:: int(step)])
    reporter = Reporter()
    suite.run(reporter)
    reporter.report_fixtures()
    sys.exit(not reporter.wasSuccessful())
