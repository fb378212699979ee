"""Profiles JVMs with Flight Recorder: through our agent, or through jcmd in one that already runs."""

import asyncio
import contextlib
import dataclasses
import hashlib
import os
import re
import secrets
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from haltpoint.adapters import jdi, jdi_build, jdi_tools, jdk
from haltpoint.adapters.host import Host
from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.errors import AdapterFailed, HaltpointError, NotSupported
from haltpoint.core.folders import cache_folder
from haltpoint.core.profiles import Profile
from haltpoint.core.target import Attach, Launch, Target, environment
from haltpoint.languages.java import Java, jcmd, options, profile_rows, sources
from haltpoint.languages.java.profile_sites import Sites
from haltpoint.languages.profiling import Profiler, ProfileRequest
from haltpoint.process.hooks import Hook
from haltpoint.process.run import run
from haltpoint.process.running import executable_of
from haltpoint.process.spawn import Process

_SOURCE = jdi_build.SOURCE.with_name("java_profile")
_SETTINGS = {
    "time": {"ExecutionSample": {"period": "10 ms"}, "ThreadDump": {"period": "20 ms"}},
    "memory": {
        "OldObjectSample": {"stackTrace": "true", "cutoff": "1 s"},
        "ObjectCount": {"period": "beginChunk"},
        "GarbageCollection": {"threshold": "0 ms"},
        "GCHeapSummary": {},
    },
}
_FLAGS = {
    "time": ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"),
    # An object is sampled when a thread's buffer is full, and the usual ones hold megabytes.
    # Filling each to its end samples a loop's other allocations too, and not the same one every time.
    "memory": (
        f"-XX:TLABSize={profile_rows.SAMPLE_BYTES}",
        "-XX:-ResizeTLAB",
        "-XX:TLABRefillWasteFraction=1024",
    ),
}
_TOOLS = rf"(?s)(jdk\.\w+/|com\.sun\.tools\.)(?!.*\.launcher\.).*|\S*({jdi_tools.BUILD_TOOLS.pattern}).*"
_MAVEN_RUNS_CODE = ("org.apache.maven.surefire.booter.ProviderFactory", "org.codehaus.mojo.exec.ExecJavaMojo")
"""Maven's own JVM is recorded once it loads one of these, and it loads them for nothing else."""
_ANSWER_SECONDS, _READ_SECONDS, _POLL_SECONDS = 4.5, 5.5, 0.02
"""The first two are counted from the run's end."""


class _Jvm(NamedTuple):
    process_id: int
    java: jdk.Jdk
    places: Sequence[Path]
    class_path: Sequence[Path]
    label: str


class FlightRecorder(Profiler):
    adapter_args = ("vmArgs", "classPaths", "modulePaths", "mainClass", "jar", "projectName", "sourcePaths")

    def __init__(self, host: Host, request: ProfileRequest) -> None:
        super().__init__(host, request)
        self._entered: tuple[jcmd.Jcmd, _Jvm] | None = None
        self._name = f"haltpoint-{secrets.token_hex(4)}"
        self._option = f"-XX:VMOptionsFile={request.folder / 'options'}"
        self._ended: float | None = None

    async def instrumented(self, target: Launch) -> Launch:
        await self._tools(target)  # Compiling them is not the program's time.
        return target

    async def launch(self, target: Launch) -> Process:
        java = jdk.find_java(target)
        if (java.version or jdk.OLDEST) < 11:
            raise NotSupported(f"{java.home} is Java {java.version}. Pass Java 11 or newer as runtime.")
        await self._set_up(target)
        argv = [str(java.java), self._option, *jdi.program_words(target, dict(target.adapter_args))]
        return await self.host.start_program(argv, target.cwd, target.environment())

    async def hooks(self, target: Launch) -> Sequence[Hook]:
        await self._set_up(target)
        return [Hook("java", "JAVA_TOOL_OPTIONS", " ", self._option)]

    def clean_output(self, text: str) -> str:
        picked = rf"(Picked up JAVA_TOOL_OPTIONS: ){re.escape(self._option)}(?: |(\r?\n))"
        return re.sub(picked, lambda found: "" if found[2] else found[1], text)

    async def _tools(self, target: Target) -> Path:
        """The folder of the agent's and the reader's classes."""
        self._target, self._jdk = target, jdk.find_jdk(target)
        files = sorted(_SOURCE.glob("*.java"))
        digest = hashlib.sha256(b"\0".join(each.read_bytes() for each in files)).hexdigest()[:16]
        self._classes = cache_folder() / f"jfr-{digest}"
        if not self._classes.exists():
            self.host.progress("compiling the Java profiler, once")
            self._classes = await jdi_build.compile_classes(
                self._jdk, files, self._classes, self.host, "--release=11"
            )
        return self._classes

    def _write_settings(self, **changed: dict[str, str]) -> Path:
        events = "".join(
            f'<event name="jdk.{event}">'
            + "".join(f'<setting name="{k}">{v}</setting>' for k, v in {"enabled": "true", **values}.items())
            + "</event>"
            for event, values in (_SETTINGS[self.request.what] | changed).items()
        )
        file = self.request.folder / "settings.jfc"
        file.write_text(f'<configuration version="2.0">{events}</configuration>', encoding="utf-8")
        return file

    async def _set_up(self, target: Launch) -> None:
        classes, folder, what = await self._tools(target), self.request.folder, self.request.what
        with zipfile.ZipFile(folder / "agent.jar", "w") as jar:
            jar.writestr("META-INF/MANIFEST.MF", "Premain-Class: haltpoint.profile.Recorder\n")
            for each in classes.rglob("Recorder*.class"):
                jar.write(each, each.relative_to(classes).as_posix())
        runners = " ".join(("-", *_MAVEN_RUNS_CODE, "-")).replace(".", "/")
        told = {"what": what, "tools": _TOOLS, "maven": jdi_tools.MAVEN, "runners": runners}
        for event, values in _SETTINGS[what].items():
            told |= {f"jdk.{event}#{key}": text for key, text in {"enabled": "true", **values}.items()}
        lines = (f"{key}={text}\n".replace("\\", "\\\\") for key, text in told.items())
        (folder / "agent.properties").write_text("".join(lines), encoding="ascii")
        flags = (
            *_FLAGS[what],
            f"-XX:FlightRecorderOptions=stackdepth=1024,old-object-queue-size=2048,repository={folder}",
            f"-javaagent:{folder / 'agent.jar'}={folder}",
        )
        (folder / "options").write_text("".join(f'"{each}"\n' for each in flags), encoding="utf-8")

    async def enter(self, target: Attach) -> None:
        pid, seconds = target.process_id or 0, self.request.seconds
        asker = jcmd.Jcmd(target, Java.outline)
        await self._tools(target)
        words: list[str] = []
        with contextlib.suppress(psutil.Error):
            words = psutil.Process(pid).cmdline()
        places = jcmd.places_of(pid)
        named = (part for word in words for part in word.split(os.pathsep) if part.endswith((".jar", "*")))
        class_path = [place / each for each in named for place in places[-1:]]
        java = jdk.of_executable(executable_of(pid) or self._jdk.java)
        is_time = self.request.what == "time"
        period = {"ThreadDump": {"period": f"{max(50, int(seconds * 5))} ms"}} if is_time else {}
        said = await asker.ask(
            "JFR.start",
            f"name={self._name}",
            f'settings="{self._write_settings(**period)}"',
            f'filename="{self._file(pid, "jfr")}"',
            f"duration={int(seconds) + 30}s",  # It ends by itself if haltpoint is killed.
            "maxsize=100M",
        )
        if "Started recording" not in said:
            reason = " ".join(said.split()[1:])[:300]
            raise AdapterFailed(f"Process {pid} started no recording: {reason}. Pass what starts it instead.")
        self._entered = asker, _Jvm(pid, java, places, class_path, "")
        if not is_time:
            self.host.background(self._collect_at_times(asker))
        elif "-XX:+DebugNonSafepoints" not in words:
            self.host.note(
                "Lines in compiled code may be off, since this JVM was started without "
                "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints."
            )

    async def _collect_at_times(self, asker: jcmd.Jcmd) -> None:
        with contextlib.suppress(HaltpointError):
            for _ in range(4):
                await asyncio.sleep(self.request.seconds / 6)
                if self._ended is None:
                    await asker.ask("GC.run")

    def _file(self, pid: int, suffix: str) -> Path:
        return self.request.folder / f"{pid}.{suffix}"

    async def finish(self, running: Sequence[int]) -> list[Profile]:
        self._ended = time.time()
        if self._entered:
            asker, jvm = self._entered
            with contextlib.suppress(HaltpointError):  # A JVM that has exited has written its file.
                if running and self.request.what == "memory":  # This begins a chunk, and so a count.
                    await asker.ask("JFR.dump", f"name={self._name}", f'filename="{self._file(0, "jfr")}"')
            with contextlib.suppress(HaltpointError):
                if running:
                    await asker.ask("JFR.stop", f"name={self._name}")
            return [await self._read(jvm)]
        for file in self.request.folder.glob("*.failed"):
            said = file.read_text(encoding="utf-8", errors="replace")
            self.host.unseen(BlindSpot("process", f"Flight Recorder failed in process {file.stem}: {said}"))
        jvms = [each for file in sorted(self.request.folder.glob("*.began")) if (each := _described(file))]
        await asyncio.gather(*(self._ask(each.process_id) for each in jvms if each.process_id in running))
        return list(await asyncio.gather(*map(self._read, jvms)))

    async def _ask(self, pid: int) -> None:
        self._file(pid, "ask").touch()
        deadline = time.monotonic() + _ANSWER_SECONDS
        while time.monotonic() < deadline and psutil.pid_exists(pid) and not self._file(pid, "done").exists():
            await asyncio.sleep(_POLL_SECONDS)

    async def _read(self, jvm: _Jvm) -> Profile:
        pid = jvm.process_id
        recording, rows = self._file(pid, "jfr"), self._file(pid, "rows")
        reason = "it was killed, or halted, before it wrote its recording"
        if recording.exists() and recording.stat().st_size:
            java = jvm.java if jvm.java.has_compiler and (jvm.java.version or 0) >= 11 else self._jdk
            argv = [str(java.java), *jdi_build.QUICK_START, "-cp", str(self._classes)]
            argv += [
                "haltpoint.profile.Reader",
                str(recording),
                str(rows),
                str((self._ended or 0) + _READ_SECONDS),
            ]
            done = await run(argv, env=environment(dict.fromkeys(jdi_build.OPTION_VARIABLES)))
            if not done.code:
                ran_out = "java.lang.OutOfMemoryError" in self.host.printed_so_far(0)[1]
                profile = await asyncio.to_thread(profile_rows.read, rows, self._sites(jvm), ran_out)
                return dataclasses.replace(profile, process_id=pid, label=jvm.label)
            reason = f"its recording cannot be read: {done.stderr.strip().partition(chr(10))[0][:200]}"
        return Profile(
            pid, 0, jvm.label, blind_spots=[BlindSpot("end", f"JVM {pid} has no profile: {reason}")]
        )

    def _sites(self, jvm: _Jvm) -> Sites:
        target = self._target
        places = [*filter(None, [target.program]), target.cwd, self.request.root, *jvm.places]
        folders = [*map(Path, options.paths(target, "sourcePaths")), *sources.source_paths(places)]
        return Sites(list(dict.fromkeys(folders)), jvm.class_path, self.request.packages)


def _described(file: Path) -> _Jvm | None:
    lines = file.read_text(encoding="utf-8", errors="replace").split("\n")
    if len(lines) < 4:
        return None
    home, cwd, class_path, command = lines[:4]
    with contextlib.suppress(OSError):
        class_path = file.with_suffix(".paths").read_text(encoding="utf-8", errors="replace") or class_path
    places = [Path(cwd), *(Path(cwd, word) for word in command.split() if word.endswith(".java"))]
    paths = [Path(cwd, each) for each in class_path.split(os.pathsep)]
    label = os.path.basename(command.partition(" ")[0])
    return _Jvm(int(file.stem), jdk.Jdk(Path(home)), places, paths, label)
