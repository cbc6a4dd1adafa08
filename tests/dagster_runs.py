"""Running the Dagster definitions in this process, for tests."""

import yaml
from building import kgmerge

from kgmerge_assets.orchestration.dagster_internals import RANGE_END, RANGE_START

SOURCES = ["genes", "phenotypes", "diseases", "clinic", "literature"]
WHOLE_RANGE = {RANGE_START: SOURCES[0], RANGE_END: SOURCES[-1]}


def example(folder, **settings):
    """The example project without its closure and its edition, which would double the time of each run."""
    assert kgmerge("init", folder).exit_code == 0
    change_settings(folder, lambda given: given.update({"closure": False, "editions": {}} | settings))
    return folder


def change_settings(folder, change):
    settings = yaml.safe_load((folder / "kgmerge.yaml").read_text())
    change(settings)
    (folder / "kgmerge.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))


def add_source(folder, name):
    (folder / f"{name}.tsv").write_text(f"id\tcategory\nX:{name}\tbiolink:Gene\n")
    change_settings(folder, lambda given: given["sources"].update({name: {"nodes": f"{name}.tsv"}}))


def add_an_edge(folder):
    """Repeat the last edge of the source `literature`."""
    file = folder / "sources/literature_edges.tsv"
    file.write_text(file.read_text() + file.read_text().splitlines(keepends=True)[-1])


def run(definitions, tags=WHOLE_RANGE, options=None, job="rebuild", **arguments):
    config = {"resources": {"kgmerge": {"config": options}}} if options else {}
    config["loggers"] = {"console": {"config": {"log_level": "CRITICAL"}}}
    return definitions.resolve_job_def(job).execute_in_process(config, tags=tags, **arguments)


def materializations(result):
    """Metadata by asset and partition."""
    made = (event.materialization for event in result.get_asset_materialization_events())
    return {
        (each.asset_key.to_user_string(), each.partition): {name: value.value for name, value in each.metadata.items()}
        for each in made
    }
