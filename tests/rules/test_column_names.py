"""A user's column may have any name that the SQL uses for something else."""

import json
import re

import pytest
from building import REPOSITORY, build
from slow_cases import slow

from kgmerge_assets import biolink
from kgmerge_assets.rules.direction import mirror

_OWN_MEANING = {"id", "subject", "predicate", "object", "category", "negated", "file_source", "provided_by", "sources"}


def aliases():
    """Single letters, and every word that the code puts after `as` or `lambda`."""
    package = REPOSITORY / "kgmerge_assets"
    files = [*(package / "engines").glob("*.py")]
    with_sql = ("model", "rules", "graph", "incremental", "write", "publish", "qc")
    files += [file for part in with_sql for file in (package / part).rglob("*.py")]
    found = {word for file in files for word in re.findall(r"\b(?:as|lambda) ([a-z][a-z_]*)\b", file.read_text())}
    found |= {*"abcdefghijklmnopqrstuvwxyz", "xs", "pair", "sorted", "rank", "kind", "source"}
    # A column that names an end of the edge moves when the edge is turned.
    found = {word for word in found if not mirror(word)}
    return sorted(found - _OWN_MEANING - biolink.LIST_SLOTS - biolink.SINGLE_SLOTS)


EVERY_OPTION = {
    "dangling": "placeholders",
    "singletons": "remove",
    "id_columns": ["x", "v", "m", "t"],
    "edge_merge": {"key": "triple"},
    "biolink": {"specific_category_first": True, "canonical_predicates": True, "merge_symmetric": True},
    "filters": [
        {"name": "value", "drop_nodes": {"column": "x", "values": "absent"}},
        {"name": "pattern", "drop_patterns": {"subject": "Drug"}},
        {"name": "broad", "drop_less_specific": True},
        {"name": "small", "min_component_size": 2, "exempt": "b"},
        {"name": "late", "drop_edges": {"sql": "x is null"}},
    ],
}


@pytest.mark.parametrize(
    ("value", "options"),
    [
        pytest.param("text", {}, id="scalars"),
        pytest.param(["one", "two"], EVERY_OPTION, id="lists with every option"),
        pytest.param(["one", "two"], {}, id="lists", marks=slow),
        pytest.param("text", EVERY_OPTION, id="scalars with every option", marks=slow),
    ],
)
def test_columns_named_like_aliases_pass_through_unchanged(tmp_path, value, options):
    extra = dict.fromkeys(aliases(), value)

    def lines(*rows):
        return "".join(json.dumps(row | extra) + "\n" for row in rows)

    def edge(subject, predicate, other, **more):
        return {"subject": subject, "predicate": f"biolink:{predicate}", "object": other} | more

    files = {
        "a_nodes.jsonl": lines(*({"id": f"A:{n}", "category": "biolink:Gene", "name": "a"} for n in range(1, 5))),
        "b_nodes.jsonl": lines({"id": "B:1", "name": "b"}, {"id": "A:2"}, {"name": "no id"}),
        "a_edges.jsonl": lines(edge("A:1", "treats", "A:2", id="e"), edge("A:3", "treated_by", "A:2", id="e")),
        "b_edges.jsonl": lines(
            edge("B:1", "treats", "A:2"), edge("A:1", "treats", "Z:9"), edge("A:1", "causes", "A:3")
        ),
        "m.sssom.tsv": "subject_id→predicate_id→object_id\nA:1→skos:exactMatch→B:1\n",
    }
    formats = ["tsv", "jsonl", "parquet", "neo4j", "nt", "meta_kg"]
    built = build(tmp_path, files, exports={"formats": formats, "per_source": True}, **options)

    for kind, merged in (("nodes", 4), ("edges", 2)):
        assert built.column(f"select count(*) from duplicate_{kind}") == [merged]
        rows = [json.loads(line) for line in (built.folder / f"g_{kind}.jsonl").read_text().splitlines()]
        given = [{name: row.get(name) for name in extra} for row in rows if row["id"] != "Z:9"]
        assert len(given) >= 3
        assert given == [extra] * len(given)
