"""The human example against the answers in its own databases. KGMERGE_HUMAN names the folder of its published files."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from building import REPOSITORY, rebuild

PUBLISHED = Path(os.environ.get("KGMERGE_HUMAN", "absent")).absolute()
pytestmark = pytest.mark.skipif(not PUBLISHED.is_dir(), reason="KGMERGE_HUMAN names no folder")

BRANCHES = ("bp", "mf", "cc")
# By source: each gene's facts, and the table of the ids by which that source knows genes.
FACTS = {
    "pfam": ("'PFAM:' || pfam_id", "pfam", "uniprot"),
    "kegg": ("'KEGG.PATHWAY:hsa' || path_id", "kegg", "ensembl"),
}


def answer(database, query):
    with closing(sqlite3.connect(f"{(PUBLISHED / database).as_uri()}?mode=ro", uri=True)) as connection:
        return {row for row in connection.execute(query) if None not in row}


def facts(source, only_mapped=False):
    fact, table, ids = FACTS[source]
    mapped = f"where _id in (select _id from {ids})" if only_mapped else ""
    return answer(
        "org.Hs.eg.sqlite", f"select 'NCBIGene:' || gene_id, {fact} from genes join {table} using (_id) {mapped}"
    )


def built(folder, sources, ambiguous="refuse", keys=()):
    """The example with some of its sources, and with those of its mappings that come from the gene database."""
    project = yaml.safe_load((REPOSITORY / "data/human/kgmerge.yaml").read_text())
    mappings = [entry | {"ambiguous": ambiguous} for entry in project["mappings"] if "query" in entry]
    kept = {key: project[key] for key in ("defaults", *keys) if key in project}
    chosen = {"sources": {name: project["sources"][name] for name in sources}, "mappings": mappings}
    (folder / "kgmerge.yaml").write_text(yaml.safe_dump(kept | chosen | {"exports": {"formats": []}}, sort_keys=False))
    (folder / "published").symlink_to(PUBLISHED)
    return rebuild(folder)


def edges(graph, source):
    return set(graph.rows(f"select subject, object from edges where _source = '{source}'"))


def test_by_default_no_fact_is_false_and_each_row_held_back_has_its_cause(tmp_path):
    graph = built(tmp_path, ["genes", *FACTS])
    ambiguous = "select object_id from mapping_conflicts where reason = 'ambiguous'"
    for source in FACTS:
        assert edges(graph, source) <= facts(source)
        [(dangling,)] = graph.rows(f"select dangling from row_ledger where source = '{source}' and kind = 'edges'")
        held = graph.column(f"select subject in ({ambiguous}) from dangling_edges where _source = '{source}'")
        assert dangling and held == [True] * dangling


def test_with_each_no_fact_of_a_mapped_gene_is_missing(tmp_path):
    graph = built(tmp_path, ["genes", *FACTS], "each")
    for source in FACTS:
        assert facts(source, only_mapped=True) - edges(graph, source) == set()


def test_the_closure_and_propagated_annotations_are_those_of_go_db(tmp_path):
    graph = built(tmp_path, ["genes", "go", "goa"], keys=("closure", "derived"))
    offspring = " union ".join(
        f"""select c.go_id, p.go_id from go_{branch}_offspring as o
            join go_term as p using (_id) join go_term as c on c._id = o._offspring_id where p.go_id <> 'all'"""
        for branch in BRANCHES
    )
    below = graph.rows("select distinct subject_id, object_id from closure where subject_id <> object_id")
    assert set(below) == answer("GO.sqlite", offspring)
    propagated = "select distinct 'NCBIGene:' || gene_id, go_id from genes join go_all using (_id) where go_id <> 'all'"
    assert set(graph.rows("select gene, term from gene_go_all")) == answer("org.Hs.eg.sqlite", propagated)
