"""Installs a host, the code that watches a program, before the interpreter runs that program.

A config's `host` names the module whose `main` does so. `hook` is the folder of our `sitecustomize.py`, and
`rewrites` says that the host changes the code that is run.
"""

from __future__ import annotations

import marshal
import os
import sys

from . import boot, commandline
from .commandline import FIRST, SCRIPT, CommandLine

TYPE_CHECKING = False  # The process may be about to start again, so this imports little.
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, NoReturn

    from .program import Program

_importer: Any = sys.modules["_frozen_importlib_external"]


def start(config: dict[str, Any], modules_at_start: set[str]) -> None:
    if _is_subinterpreter():
        return
    line, script = CommandLine(commandline.own_words()), os.environ.pop(SCRIPT, None)
    if line.runs_no_program:
        return
    if script is None and commandline.needs_compiling(line, config) and os.path.isfile(line.target):
        _start_again(*commandline.watched([*line.options, line.target, *line.args], os.environ, config))
    compiled, code = line.target, None
    if script:
        line.target = sys.argv[0] = script
        words = [*line.options, script, *line.args]
        if hasattr(sys, "orig_argv"):
            sys.orig_argv[:] = words
        try:
            code = compile_script(script)
        except Exception:  # The interpreter says best what is wrong, and runs folders and archives.
            _start_again(words, {**os.environ, SCRIPT: ""})
    program = install_host(config, line, modules_at_start)
    if code:
        _hand_over(program.rewrite(code, "__main__"), compiled)


def _is_subinterpreter() -> bool:
    """One reads `sitecustomize` again, and cannot end while a thread of ours runs in it."""
    signals: Any = __import__("_signal")
    try:
        signals.set_wakeup_fd(signals.set_wakeup_fd(-1))
    except ValueError:
        return True
    return False


def install_host(config: dict[str, Any], line: CommandLine, modules_at_start: set[str]) -> Program:
    """Afterwards the program imports what it would alone, and gets its own copy of what only we have used."""
    config["child"] = not os.environ.pop(FIRST, None)
    try:
        with boot.OwnBuiltins(standard=True):
            with boot.load("collecting").Paused():
                program: Program = boot.load("program").Program(line, config)
                host = boot.load(config["host"])
            host.main(config, program)
    except SystemExit as refusal:
        print(refusal, file=sys.stderr, flush=True)
        os._exit(1)
    if sys.version_info >= (3, 14) and (ast := sys.modules.get("ast")):
        with boot.OwnBuiltins(standard=True):
            ast.unparse(ast.Pass())  # Its first call imports, which could later find the project's modules.
    program.unload(set(sys.modules) - modules_at_start)
    return program


def compile_script(script: str) -> CodeType:
    with open(script, "rb") as file:
        return compile(file.read(), os.path.join(os.getcwd(), script), "exec", dont_inherit=True)


def put_first_on_path(folder: str, stand_in: str = boot.SCRIPT) -> None:
    """`stand_in` is the file that the interpreter was given in place of the program."""
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path.insert(0, folder)
        if interpreter := sys.modules.get(f"{boot.PACKAGE}.interpreter"):  # Importing it now would show.
            interpreter.replace_script_folder(os.path.dirname(os.path.realpath(stand_in)), folder)


def _start_again(argv: list[str], env: dict[str, str]) -> NoReturn:
    if sys.platform == "win32":  # Its exec would not keep the parent waiting.
        import subprocess

        os._exit(subprocess.call([sys.executable, *argv[1:]], env=env))
    os.execve(sys.executable, [sys.executable, *argv[1:]], env)


def _hand_over(code: CodeType, compiled: str) -> None:
    """Writes the file that the interpreter is about to run, and has it pass for the script."""
    with open(compiled, "wb") as file:
        file.write(_importer.MAGIC_NUMBER + bytes(12) + marshal.dumps(code))
    loader, path = _importer.SourcelessFileLoader, code.co_filename

    def load_main(name: str, file: str) -> Any:  # The interpreter's last call before it runs the code.
        if name != "__main__":
            return loader(name, file)
        _importer.SourcelessFileLoader = loader
        sys.path[:] = [each for each in sys.path if each != os.path.dirname(os.path.realpath(compiled))]
        sys.path_importer_cache[path] = sys.path_importer_cache.pop(file, None)
        put_first_on_path(os.path.dirname(os.path.realpath(path)), compiled)
        sys.modules[name].__file__ = path
        return _importer.SourceFileLoader(name, path)

    _importer.SourcelessFileLoader = load_main
