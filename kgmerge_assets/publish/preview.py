"""What a build that publishes nothing leaves to be looked at, and removing that once it would mislead."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from pathlib import Path

import yaml

from kgmerge_assets.incremental.build import Build, Output
from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.project.outputs import project_file_of
from kgmerge_assets.project.project import Project, validated
from kgmerge_assets.publish.editions import with_accounts
from kgmerge_assets.publish.release_report import release_report
from kgmerge_assets.qc.stamp import DATA, PAGE, shown_baseline, stamped
from kgmerge_assets.store.layout import Layout, mark
from kgmerge_assets.store.stored_release import read_release
from kgmerge_assets.system import records
from kgmerge_assets.system.yaml_text import parse_settings

DIFF = "diff.json"
_TOP_LEVEL_SETTING = re.compile(r"^(\w+)[ \t]*:(.*)", re.MULTILINE)


def write_previews(builds: Sequence[Build]) -> None:
    """Each graph's report, and how it differs from the current release, or null if there is none to compare with."""
    layout = builds[0].project.layout
    remove_previews(layout)
    for build in builds:
        source, target = release_report(build).folder, layout.preview / build.subfolder
        target.mkdir(parents=True, exist_ok=True)
        for name, path in ((PAGE, layout.report), (DATA, layout.report_data)):
            report = with_accounts(stamped(build, source / name), name, () if build.project.edition else builds[1:])
            (target / path.name).write_bytes(report)
        baseline = shown_baseline(build, source)
        records.save(baseline and baseline.changes, target / DIFF)


def remove_previews(layout: Layout) -> None:
    """They describe an earlier build. Files that someone else put there stay."""
    for diff in (*layout.preview.glob(f"editions/*/{DIFF}"), *layout.preview.glob(DIFF)):
        for name in (layout.report.name, layout.report_data.name, DIFF):
            diff.with_name(name).unlink(missing_ok=True)
        with suppress(OSError):
            diff.parent.rmdir()
            (layout.preview / "editions").rmdir()


@contextmanager
def removing_outdated_pages(build: Build) -> Iterator[None]:
    """Once a stage has failed or been made anew, an earlier build's blocked report and preview no longer hold."""
    layout = build.project.layout
    report, diff = layout.blocked_report, layout.preview / DIFF
    earlier = {file: mark(file) for file in (report, diff) if file.is_file()}
    try:
        yield
    finally:
        has_changed = any(not isinstance(output, Output) or not output.reused for output in build.outputs.values())
        untouched = [file for file, was in earlier.items() if file.is_file() and mark(file) == was]
        is_blocked_anew = report.is_file() and report not in untouched
        if has_changed and report in untouched:
            report.unlink()
        if (has_changed or is_blocked_anew) and diff in untouched:
            remove_previews(layout)


def remove_pages_of(file: Path) -> None:
    """For a build of this project file that could not start. Another project's output is left alone."""
    with suppress(KgmergeError, OSError, ValueError, yaml.YAMLError):
        settings = validated({"name": "unknown"} | _output_settings(file), "The project file")
        project = Project(file.parent, settings, Layout.of_settings(file.parent, settings), {}, file=file)
        current = read_release(project.layout.manifest)
        if not current or current.manifest.project_file in (None, project_file_of(project)):
            project.layout.blocked_report.unlink(missing_ok=True)
            remove_previews(project.layout)


def _output_settings(file: Path) -> dict[str, object]:
    """Where a project puts its pages. The file may be no valid YAML, and these very keys may be misspelt."""
    try:
        given = dict(parse_settings(file.read_bytes()))
    except (yaml.YAMLError, ValueError, TypeError):
        lines = _TOP_LEVEL_SETTING.findall(file.read_text("utf-8-sig", errors="replace"))
        given = {key: parse_settings(value.encode()) for key, value in lines if key in ("output", "work")}
    spellings = {key: get_close_matches(key, list(map(str, given)), 1, cutoff=0.75) for key in ("output", "work")}
    return {key: given[close[0]] for key, close in spellings.items() if close}
