"""Finding the interpreter that a Python project runs on."""

import base64
import hashlib
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import platformdirs

from haltpoint.core.errors import BadRequest
from haltpoint.core.target import Launch, Target
from haltpoint.process.system import find_program, venv_python

_USUAL_NAMES = (".venv", "venv", "env", ".env", ".conda", ".pixi/envs/default")
_MAX_ENTRIES = 200


def find_python(target: Target) -> Path:
    """`runtime`; else the project's environment; else an activated one; else the Python on PATH."""
    if target.runtime:
        given = target.cwd / os.path.expanduser(target.runtime)
        found = (venv_python(given) if given.is_dir() else find_program(str(given))) or find_program(
            target.runtime
        )
        if found is None:
            raise BadRequest(
                f"The runtime {target.runtime} is not an interpreter. Give its path, or leave it out."
            )
        return found
    if python := project_python(target):
        return python
    variables = target.environment()
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if variables.get(name) and (python := venv_python(Path(variables[name]))):
            return python
    on_path = find_program("python3", "python")
    # Windows has a python.exe that only opens its app store.
    return on_path if on_path and "WindowsApps" not in on_path.parts else Path(sys.executable)


def project_python(target: Target) -> Path | None:
    """The interpreter of the project's own environment."""
    test = target.test if isinstance(target, Launch) else None
    start = target.program or target.cwd / (test or "").partition("::")[0]
    folders = dict.fromkeys((*_project_folders(start), *_project_folders(target.cwd)))
    return next(
        filter(None, (venv_python(each) for folder in folders for each in _environments(folder))), None
    )


def activation(python: Path) -> Mapping[str, str]:
    """The variables that activate an interpreter's environment, and make its output prompt and readable."""
    defaults = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": os.environ.get("PYTHONIOENCODING", "utf-8")}
    if (python.parent.parent / "pyvenv.cfg").is_file():
        defaults["VIRTUAL_ENV"] = str(python.parent.parent)
        defaults["PATH"] = os.pathsep.join([str(python.parent), *os.get_exec_path()])
    return defaults


def _project_folders(start: Path) -> Iterator[Path]:
    """`start` and its parents, up to the top of its repository."""
    for folder in (start, *start.parents):
        if os.path.isdir(folder):
            yield folder
            if os.path.exists(folder / ".git"):
                return


def _environments(folder: Path) -> Iterator[Path]:
    yield from (folder / name for name in _USUAL_NAMES if _is_environment(folder / name))
    if any(os.path.exists(folder / name) for name in ("poetry.lock", "Pipfile")):
        yield from _kept_elsewhere(folder)
    # An environment of any name counts only in a folder that is plainly one project's.
    markers = (".git", "pyproject.toml", "setup.py", "requirements.txt")
    try:
        names = [] if folder in _shared_folders() else sorted(os.listdir(folder))[:_MAX_ENTRIES]
    except OSError:
        return
    if any(name in markers or name.endswith(".py") for name in names):
        yield from (folder / name for name in names if os.path.isfile(folder / name / "pyvenv.cfg"))


def _shared_folders() -> tuple[Path, ...]:
    import tempfile

    return Path(os.path.expanduser("~")), Path(tempfile.gettempdir()), Path(os.path.abspath(os.sep))


def _is_environment(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg") or os.path.isdir(folder / "conda-meta")


def _kept_elsewhere(project: Path) -> Iterator[Path]:
    """Poetry and Pipenv name an environment after a digest of the project's path."""

    def digest(path: Path) -> str:
        text = os.fsencode(os.path.normcase(os.path.realpath(path)))
        return base64.urlsafe_b64encode(hashlib.sha256(text).digest()).decode()[:8]

    poetry = platformdirs.user_cache_path("pypoetry", appauthor=False) / "virtualenvs"
    yield from sorted(poetry.glob(f"*-{digest(project)}-py*"), key=os.path.getmtime, reverse=True)
    for store in (os.environ.get("WORKON_HOME"), "~/.local/share/virtualenvs", "~/.virtualenvs"):
        if store:
            yield from Path(os.path.expanduser(store)).glob(f"*-{digest(project / 'Pipfile')}*")
