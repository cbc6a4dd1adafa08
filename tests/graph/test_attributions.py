import json

import pytest
from building import build, write_project
from dagster_runs import materializations, run

from kgmerge_assets import build_definitions
from kgmerge_assets.model.attribution import Attribution

FILES = {
    "n.tsv": "id→category\nA:1→biolink:Gene\nA:2→biolink:Gene\n",
    "e.tsv": "subject→predicate→object\nB:1→biolink:related_to→A:2\n",
    "m.sssom.tsv": "#mapping_set_version: 1.10\n#license: https://creativecommons.org/licenses/by/4.0/\n"
    "subject_id→predicate_id→object_id\nA:1→skos:exactMatch→B:1\n",
}
OMIM = {"version": "2026-12-01", "license": "proprietary", "url": "https://omim.org", "citation": "PMID:30445645"}


def built_with(folder, omim, **settings):
    return build(folder, FILES, sources={"genes": {"nodes": "n.tsv"}, "omim": {"edges": "e.tsv", **omim}}, **settings)


def test_versions_and_licences_are_published_and_rebuild_no_rows(tmp_path):
    built = built_with(tmp_path, OMIM, license="CC0-1.0")
    assert built.rows("from sources order by rank") == [("genes", 0, *[None] * 4), ("omim", 1, *OMIM.values())]
    assert built.rows("select file, version, license from mapping_sets") == [
        ("m.sssom.tsv", "1.10", "https://creativecommons.org/licenses/by/4.0/")
    ]
    manifest = json.loads(built.layout.manifest.read_text())
    assert (manifest["license"], manifest["sources"]["omim"]) == ("CC0-1.0", OMIM)

    again = built_with(tmp_path, OMIM | {"version": "2027"}, mappings=[{"file": "m.sssom.tsv", "license": "MIT"}])
    assert again.column("select version from sources where source = 'omim'") == ["2027"]
    assert again.rows("select version, license from mapping_sets") == [("1.10", "MIT")]
    assert {stage for stage, _ in again.rebuilt} <= {"attributions", "release_report", "release"}


def test_dagster_and_the_report_show_them(tmp_path):
    sources = {"omim": {"nodes": "n.tsv", **OMIM}}
    result = run(
        build_definitions(write_project(tmp_path, FILES, sources=sources, license="CC0-1.0")),
        tags={"dagster/partition": "omim"},
    )
    made = materializations(result)
    assert OMIM.items() <= made["raw_sources", "omim"].items()
    assert made["release", None]["license"] == "CC0-1.0"
    assert "PMID:30445645" in str(made["release", None]["sources"])
    [page] = (tmp_path / "build/release").glob("*.html")
    assert "PMID:30445645" in page.read_text()


@pytest.mark.parametrize(
    ("stated", "is_open"),
    [
        ("cc-by-4.0", True),
        ("CC BY 4.0", True),
        ("http://creativecommons.org/licenses/by/4.0/legalcode", True),
        ("https://creativecommons.org/publicdomain/zero/1.0/", True),
        ("https://spdx.org/licenses/CC0-1.0.html", True),
        ("CC0-1.0 AND CC-BY-4.0", True),
        ("CC0-1.0 AND proprietary", False),
        ("https://creativecommons.org/licenses/by-nc/4.0/", False),
        (None, False),
    ],
)
def test_a_licence_matches_in_any_spelling(stated, is_open):
    assert Attribution(license=stated).is_licensed_under(["CC0-1.0", "CC-BY-4.0"]) is is_open
