"""The bound on downloaded symbols."""

import os
import time

from haltpoint.machine.dumps.pruning import prune


def test_the_files_used_longest_ago_go_first(tmp_path, write):
    hours = {"old/1/a.pdb": 9, "newer/1/b.pdb": 5, "open/1/c.pdb": 0, "missing/old": 2, "missing/new": 0.5}
    for name, age in hours.items():
        path = write(f"cache/{name}", "" if name.startswith("missing") else "x" * 100)
        os.utime(path, (time.time() - age * 3600,) * 2)

    def left(max_bytes):
        prune(tmp_path / "cache", max_bytes)
        return {name for name in hours if (tmp_path / "cache" / name).exists()}

    assert left(250) == {"newer/1/b.pdb", "open/1/c.pdb", "missing/new"}
    assert not (tmp_path / "cache/old").exists()
    assert left(0) == {"open/1/c.pdb", "missing/new"}
