"""What choosing tests to compare needs to know of JavaScript. `inside/node/coverage.cjs` counts."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from haltpoint.core.sources import project_files, source_lines
from haltpoint.languages.coverage import CollectedCoverage

_TEST_FILE = re.compile(
    r"(^|[._-])(tests?|spec|(jest|vitest|babel)\.(config|setup)|mocharc)([._-].*)?\.[cm]?[jt]sx?$"
)
_SOURCE = re.compile(r"\.[cm]?[jt]sx?$")
_TEST_FOLDERS = ("test", "tests", "__tests__", "spec")
_IMPORT = re.compile(r"""(?:from\s+|require\(|import[\s(]+)['"]([^'"]+)['"]""")
_FOR_TESTS = re.compile(r"vitest|@?jest.*|mocha|chai.*|expect(\.js)?|should|sinon.*|@testing-library/.*|tsx")
_MAX_FILES = 2000


def _imports(file: Path | str) -> list[str]:
    return _IMPORT.findall("\n".join(source_lines(file)))


def _subject(path: Path | str) -> str:
    return os.path.basename(path).partition(".")[0]


class NodeCoverage(CollectedCoverage):
    def is_test(self, file: str) -> bool:
        path = Path(file)
        return bool(_TEST_FILE.search(path.name)) or path.parent.name in _TEST_FOLDERS

    def imported_packages(self, file: str) -> list[str]:
        bare = [each.split("/") for each in _imports(file) if not each.startswith((".", "/"))]
        names = dict.fromkeys("/".join(parts[: 1 + parts[0].startswith("@")]) for parts in bare)
        return [
            name
            for name in names
            if not _FOR_TESTS.fullmatch(name)
            and any(os.path.isdir(each / "node_modules" / name) for each in Path(file).parents)
        ]

    def test_id(self, file: str, titles: Sequence[str]) -> str:
        return " > ".join([file, *titles])

    def wider_ids(self, file: str, ran: Sequence[str], root: Path) -> list[str]:
        subjects, own = set(map(_subject, ran)), set(_imports(file))
        tests = [
            each for each in project_files(root) if _SOURCE.search(each.name) and self.is_test(str(each))
        ]
        texts = {each: "\n".join(source_lines(each)) for each in tests[:_MAX_FILES] if str(each) != file}

        def nearness(path: Path) -> tuple[int, ...]:
            imports = _IMPORT.findall(texts[path])
            return (
                _subject(path) in subjects,
                len(subjects.intersection(map(_subject, imports))),
                len(own.intersection(imports)),
                len(set(path.parents) & set(Path(file).parents)),
            )

        found = [each for each, text in texts.items() if re.search(r"\b(it|test)[.(]", text)]
        return [os.path.relpath(each, root) for each in sorted(found, key=nearness, reverse=True)]
