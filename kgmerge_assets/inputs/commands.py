"""`command_outputs`: running a source's `command`, and finding the KGX files that it leaves."""

import errno
import os
import re
import shlex
import signal
import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from tempfile import mkdtemp

from kgmerge_assets.incremental.build import Build, unchecked
from kgmerge_assets.incremental.stage import ENGINE, MODEL, VERSION, Needs, Recipe, partitioned
from kgmerge_assets.inputs.input_files import Input, find_inputs, fingerprinted, input_needs
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.model.secrets import HIDDEN, secrets_in, without_secrets
from kgmerge_assets.project.discovery import command_inputs, graph_files, why_passed_over
from kgmerge_assets.read.files.block import InputFile
from kgmerge_assets.settings.base import Location
from kgmerge_assets.settings.source_settings import OUTPUT, SourceSettings
from kgmerge_assets.system import processes
from kgmerge_assets.system.parallel import workers
from kgmerge_assets.system.paths import AnyPath, copy_all, remove
from kgmerge_assets.system.remote import Remote, is_remote

_LAST_LINES = 20
_LONGEST_LINE = 500
_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# They would lead the ingest's Python, or poetry, to kgmerge's libraries.
_OWN_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")


@dataclass(frozen=True)
class CommandOutput:
    # Paths within the stage's folder.
    files: dict[Kind, tuple[str, ...]]
    warnings: tuple[str, ...]


class _OutputFile(Location):
    """A file that a command left in the cache. Users know it by its label, since its path changes with each run."""

    label: str

    @property
    def shown(self) -> str:
        return self.label


def _commands(build: Build) -> list[str]:
    return [name for name, source in build.project.sources.items() if source.command]


def inputs_of_command(build: Build, name: str) -> list[Input]:
    project = build.project
    return find_inputs(build, command_inputs(project.root, project.sources[name], project.layout.is_output))


@partitioned(CommandOutput, _commands)
def command_outputs(build: Build, name: str) -> Recipe[CommandOutput]:
    source, inputs = build.project.sources[name], inputs_of_command(build, name)

    def make(folder: AnyPath) -> CommandOutput:
        # The command runs on this machine, even if the cache lies in a cluster's bucket.
        output = folder if isinstance(folder, Path) else Path(mkdtemp(dir=build.project.layout.scratch))
        with build.once("free cores", lambda: threading.Semaphore(workers())):
            last_lines = _run(build, name, output)
        kinds, others = graph_files(output, output, "", lambda _: False)
        files = {kind: tuple(file for file in kinds if kind in kinds[file]) for kind in KINDS}
        if not kinds:
            left = f" It left {', '.join(others[:5])}." if others else ""
            advice = "Have it write files like NAME_nodes.tsv and NAME_edges.tsv there."
            raise DataError(f"Source '{name}': its command left no KGX file in {OUTPUT}.{left} {advice}{last_lines}")
        warnings = [f"{_label(name, file)} was not read: {why_passed_over(file)}." for file in others]
        if changed := [given.file.label for given in inputs_of_command(build, name) if given not in inputs]:
            warnings.append(
                f"{changed[0]} changed while the command of '{name}' ran, so the next build runs it again. "
                "If the command writes that file, leave it out of `inputs`."
            )
        if output != folder:
            copy_all(output, folder)
            remove(output)
        return CommandOutput(files, tuple(warnings))

    # An ingest may take hours, and its files owe nothing to kgmerge's code, engine or model, so they outlast those.
    needs: Needs = {VERSION: [field.name for field in fields(CommandOutput)], ENGINE: None, MODEL: None}
    return Recipe(make, needs | {"its command": [source.command, source.folder]} | input_needs(inputs))


def _run(build: Build, name: str, output: Path) -> str:
    """Returns the last lines that it printed, to end a message with."""
    source = build.project.sources[name]
    folder = build.project.root / Path(source.folder).expanduser()
    if not folder.is_dir():
        raise DataError(f"Source '{name}': there is no folder {source.folder} to run its command in. Correct `folder`.")
    words = [word.replace(OUTPUT, str(output)) for word in source.command]
    environment = {key: value for key, value in os.environ.items() if key not in _OWN_VARIABLES}
    environment |= {"PWD": str(folder), "PYTHONUNBUFFERED": "1"}
    secrets = secrets_in([environment, *_arguments(words)])
    last = deque[str](maxlen=_LAST_LINES)

    def hidden(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, HIDDEN)
        return text

    def log(text: str) -> None:
        if lines := [without_secrets(line) for line in hidden(_COLOURS.sub("", text)).splitlines() if line.strip()]:
            last.extend(lines)
            build.log("\n".join(f"{name}: {line}" for line in lines))

    try:
        status = processes.run(words, folder, environment, source.timeout, log)
    except OSError as error:
        program, advice = hidden(words[0]), "Give the program, and each argument, as an item of `command`"
        if error.errno == errno.EACCES and not (folder / words[0]).is_dir():
            advice = f"Allow it with `chmod +x {shlex.quote(program)}`"
        elif error.errno in (errno.ENOEXEC, errno.ENOENT) and "/" in program and (folder / words[0]).is_file():
            advice = "Its first line must name an installed interpreter, as `#!/bin/sh` does"
        raise DataError(f"Source '{name}': {program} cannot be run: {error.strerror}. {advice}.") from None
    last_lines = " Its last lines:" + "".join(f"\n  {line[:_LONGEST_LINE]}" for line in last) if last else ""
    if status != 0:
        raise DataError(f"Source '{name}': its command {_failure(status, source.timeout)}.{last_lines}")
    return last_lines


def _failure(status: int | None, timeout: float | None) -> str:
    if status is None:
        return f"was stopped after its `timeout` of {timeout:g} s" if timeout else "was stopped"
    return f"failed with exit status {status}" if status > 0 else f"was ended by a signal ({signal.strsignal(-status)})"


def _arguments(words: list[str]) -> list[dict[str, str]]:
    """Each word under the option before it, and the two halves of one like `--token=x` or `Authorization: x`."""
    after_options = [
        {before.lstrip("-") if before.startswith("-") and "=" not in before else "": word}
        for before, word in zip(["", *words], words, strict=False)
    ]
    halves = (re.fullmatch(r"-*([\w.-]+)(?:=|: *(?:Bearer |Basic )?)(.+)", word) for word in words)
    return [*after_options, *({match[1]: match[2]} for match in halves if match)]


def _label(name: str, file: str) -> str:
    return f"output of {name}/{file}"


def with_outputs(build: Build, name: str) -> SourceSettings:
    """A source's settings, with the files that its command left among its `nodes` and `edges`."""
    source = build.project.sources[name]
    if not source.command:
        return source
    # Editions ask the project's build, so the command runs once. The files enter the fingerprint of `raw_sources`.
    output = unchecked(lambda: command_outputs(build.main, name))

    def locations(kind: Kind) -> list[Location]:
        return [
            _OutputFile.model_construct(file=str(output.folder / file), label=_label(name, file))
            for file in output.summary.files[kind]
        ]

    kinds = [kind for kind in KINDS if output.summary.files[kind] and not source.declines(kind)]
    return source.model_copy(update={kind: (*locations(kind), *source.inputs(kind)) for kind in kinds})


def source_files(build: Build, locations: Iterable[Location]) -> list[Input]:
    """As `find_inputs`, for the locations of a source `with_outputs`."""
    outputs, others = [], []
    for location in locations:
        if isinstance(location, _OutputFile) and (file := location.file):
            outputs.append(
                fingerprinted(build, InputFile(Remote(file) if is_remote(file) else Path(file), location.label))
            )
        else:
            others.append(location)
    return [*outputs, *find_inputs(build, others)]


def command_warnings(build: Build, name: str) -> tuple[str, ...]:
    has_command = build.project.sources[name].command
    return unchecked(lambda: command_outputs(build.main, name)).summary.warnings if has_command else ()
