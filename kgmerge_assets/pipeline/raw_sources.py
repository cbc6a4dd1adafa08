"""`raw_sources`: a source's files, parsed once."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kgmerge_assets.formats.contract import Ingested, Target
from kgmerge_assets.formats.ingest import ingest
from kgmerge_assets.pipeline.build import Build, Recipe, partitioned
from kgmerge_assets.pipeline.inputs import InputRecord, find_inputs, input_needs, input_records, unchanged
from kgmerge_assets.project.reading import ReadOptions
from kgmerge_assets.schema import KINDS, Kind


@dataclass(frozen=True)
class RawSource:
    kinds: dict[Kind, Ingested]
    inputs: tuple[InputRecord, ...]


@partitioned(RawSource)
def raw_sources(build: Build, name: str) -> Recipe[RawSource]:
    source = build.project.sources[name]
    inputs = {kind: find_inputs(build, source.inputs(kind)) for kind in KINDS if source.inputs(kind)}

    def make(folder: Path) -> RawSource:
        kinds: dict[Kind, Ingested] = {}
        records: list[InputRecord] = []
        for kind, files in inputs.items():
            target = Target(name, kind, build.settings.single_valued)
            with unchanged(build, files):
                kinds[kind] = build.engine.call(partial(ingest, [each.file for each in files], target, source, folder))
            records += input_records(files, kinds[kind].rows_by_file)
        return RawSource(kinds, tuple(records))

    needs: dict[str, object] = {
        "how its files are read": [
            source.model_dump(include=set(ReadOptions.model_fields)),
            build.settings.single_valued,
        ]
    }
    for kind, files in inputs.items():
        needs |= input_needs(files, kind[:-1])
    return Recipe(needs, make)
