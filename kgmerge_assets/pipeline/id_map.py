"""`id_map`: every identifier's canonical form, and each refused mapping with its reason."""

from dataclasses import dataclass
from pathlib import Path

from kgmerge_assets import sql
from kgmerge_assets.pipeline.build import Build, Recipe, whole
from kgmerge_assets.pipeline.inputs import InputRecord
from kgmerge_assets.pipeline.stored import Table, store
from kgmerge_assets.stages.spelling import Spelling


@dataclass(frozen=True)
class IdMap:
    # Applied to every id before it is looked up in `mappings`.
    spelling: Spelling
    # `object_id` (unique, respelt), its canonical `subject_id`, then whatever says where that came from.
    mappings: Table
    # A digest of the first two columns alone.
    pairs_digest: str
    # `subject_id`, `object_id`, `reason`, then whatever says where that came from.
    conflicts: Table
    # `id` (canonical, unique), `name`, `category` (a stored list): fills gaps in nodes. None if nothing gives labels.
    labels: Table | None
    # Mapping rows that did not apply, and refused ones, counted by reason.
    unused: dict[str, int]
    refused: dict[str, int]
    inputs: tuple[InputRecord, ...]


@whole(IdMap)
def id_map(build: Build) -> Recipe[IdMap]:
    def make(folder: Path) -> IdMap:
        pairs = {"object_id": "text", "subject_id": "text"}
        mappings = store(build.engine, sql.empty(pairs), folder, "mappings")
        conflicts = store(build.engine, sql.empty(pairs | {"reason": "text"}), folder, "conflicts")
        return IdMap(Spelling({}, {}), mappings, mappings.digest, conflicts, None, {}, {}, ())

    return Recipe({}, make)
