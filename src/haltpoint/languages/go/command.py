"""A `go run` or `go test` command line: its parts, and the executables behind it."""

import dataclasses
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from haltpoint.adapters.host import Host
from haltpoint.core.target import Launch
from haltpoint.languages.building import build_failure
from haltpoint.languages.go.build import optimised, probes_for
from haltpoint.languages.launches import LaunchRecorder
from haltpoint.process.system import program_name

_SWITCH = re.compile(
    r"[anxvc]|race|[am]san|cover|work|json|trimpath|linkshared|modcacherw|buildvcs|short|failfast|fullpath"
    r"|benchmem|artifacts"
)
_TAKES_VALUE = re.compile(
    r"[Cpo]|(tool)?exec|(asm|gc|gccgo|ld)flags|buildmode|compiler|installsuffix|mod|modfile|overlay|pgo"
    r"|pkgdir|tags|cover(mode|pkg)|(bench|fuzz)(time)?|count|cpu|list|parallel|run|shuffle|skip|timeout|vet"
    r"|(cover|block|cpu|mem|mutex)profile|outputdir|trace"
)
HINDER_DEBUGGING = ("cover", "covermode", "coverpkg", "coverprofile", "json", "trimpath", "exec")


@dataclass
class GoCommand:
    go: str = "go"
    verb: str | None = None
    flags: dict[str, str | None] = field(default_factory=dict)
    """Those that go itself knows, by name."""
    packages: list[str] = field(default_factory=list)
    rest: list[str] = field(default_factory=list)
    """The program's own arguments."""

    @classmethod
    def of(cls, command: Sequence[str]) -> Self:
        """It has no verb if the command is not go's."""
        if not command or program_name(command[0]) != "go":
            return cls()
        made, words = cls(command[0]), list(command[1:])
        while words:
            word = words.pop(0)
            name, equals, value = word.lstrip("-").removeprefix("test.").partition("=")
            is_flag, takes_value = word.startswith("-"), _TAKES_VALUE.fullmatch(name)
            is_past_program = made.verb == "run" and made.packages and not word.endswith(".go")
            if is_past_program or word == "-args" or (made.rest and not is_flag):
                made.rest += [word, *words] if is_past_program or is_flag else [word]
                words = [] if is_past_program or is_flag else words
            elif is_flag and (takes_value or _SWITCH.fullmatch(name)):
                made.flags[name] = value if equals else words.pop(0) if takes_value and words else None
            elif is_flag:
                made.rest.append(word)
            elif made.verb is None:
                made.verb = word
            else:
                made.packages.append(word)
        return made

    def words(self) -> tuple[str, ...]:
        ordered = sorted(
            self.flags.items(), key=lambda flag: flag[0] != "C"
        )  # go takes -C only as the first.
        flags = [f"-{name}" if value is None else f"-{name}={value}" for name, value in ordered]
        return (self.go, str(self.verb), *flags, *self.packages, *self.rest)

    async def programs(self, target: Launch, host: Host, may_probe: bool = True) -> list[Launch]:
        """Only the module's own packages are built again, without optimisation."""
        recorder, folder = LaunchRecorder(host), target.cwd / (self.flags.get("C") or "")
        marked = [
            each
            for name in ("go.work", "go.mod")
            for each in (folder, *folder.parents)
            if (each / name).exists()
        ]
        root = os.path.relpath(next(iter(marked), folder), folder).replace(os.sep, "/")
        flags = {name: value for name, value in self.flags.items() if name not in HINDER_DEBUGGING}
        probes = may_probe and probes_for(host, target, [f"-{e}" for e in flags], (folder / root).resolve())
        if probes:
            flags["overlay"] = str(probes)
        if not (how := optimised(target)):  # go strips what it builds only to run.
            flags["gcflags"] = f"{flags.get('gcflags') or f'{root}/...='} -N -l -dwarf=true"
            flags["ldflags"] = f"{flags.get('ldflags') or ''} -s=false -w=false".strip()
        flags |= {"trimpath": "false", "exec": " ".join(f"'{word}'" for word in recorder.command)}
        if self.verb == "test":
            flags |= {"count": flags.get("count") or "1", "vet": "off", "v": None}
            flags |= {} if how else {"timeout": "0"}
        env = {**target.environment(), "PWD": os.path.realpath(target.cwd)}  # Go records paths from it.
        command = dataclasses.replace(self, go=how.go if how else self.go, flags=flags)
        done = await host.build(command.words(), target.cwd, env | (how.env if how else {}))
        if done.code and probes:  # The debugger may know an expression that the compiler does not.
            return await self.programs(target, host, may_probe=False)
        if done.code:
            raise build_failure("go", done.stderr or done.stdout)
        return sorted(recorder.launches(target), key=lambda each: each.cwd)
