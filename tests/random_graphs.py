"""Small random projects, dense in chains, cycles, vetoes, duplicates and colliding ids."""

import json
from dataclasses import dataclass

from hypothesis import strategies as st

IDS = st.sampled_from(["A:1", "A:2", "A:3", "B:1", "B:2", "b:2", "C:1"])
MAPPING_COLUMNS = ["subject_id", "predicate_id", "object_id", "predicate_modifier", "confidence"]


def _sometimes(*values):
    return st.sampled_from([None, None, *values])


def _list_of(*items):
    return st.none() | st.lists(st.sampled_from(items), min_size=1, max_size=3, unique=True)


NODE_ROWS = st.fixed_dictionaries(
    {
        "id": IDS,
        "category": _list_of("biolink:Gene", "biolink:Disease"),
        "name": _sometimes("one", "two", "NA"),
        "synonym": _list_of("x", "y", "z"),
        "iri": _sometimes("http://example.org/1", "http://example.org/2"),
    }
)
_STATEMENTS = st.fixed_dictionaries(
    {
        "subject": st.sampled_from(["A:1", "B:1", "b:2"]),
        "predicate": st.sampled_from(["biolink:affects"] * 3 + ["biolink:causes"]),
        "object": IDS,
    }
)
_DETAILS = {
    "id": _sometimes("e1", "e2", "e3"),
    "negated": _sometimes("false", "true"),
    "p_value": _sometimes("0.05", "5E-2", "low"),
    "qualifiers": _list_of("Q:1", "Q:2"),
    "publications": _list_of("PMID:1", "PMID:2"),
    "has_evidence": _list_of("ECO:1", "ECO:2"),
    "log_odds_ratio_95_ci": _sometimes(["1.1", "2"], ["2", "1.1"], ["2", "2"]),
    "original_subject": _sometimes("X:9"),
}
MAPPING_ROWS = st.fixed_dictionaries(
    {
        "subject_id": IDS,
        "predicate_id": st.sampled_from(["skos:exactMatch"] * 4 + ["skos:broadMatch"]),
        "object_id": IDS,
        "predicate_modifier": st.sampled_from([None] * 5 + ["Not"]),
        "confidence": _sometimes("0.5", "0.9"),
    }
)


@st.composite
def edge_rows(draw, most=7):
    """Rows that share a few statements and a few columns, so that many merge."""
    statements = draw(st.lists(_STATEMENTS, min_size=1, max_size=3))
    columns = draw(st.lists(st.sampled_from(list(_DETAILS)), max_size=4, unique=True))
    details = st.fixed_dictionaries({name: _DETAILS[name] for name in columns})
    return [draw(st.sampled_from(statements)) | row for row in draw(st.lists(details, min_size=1, max_size=most))]


def tsv(rows, columns=None):
    columns = columns or list(rows[0])
    cells = [
        ["|".join(row[name]) if isinstance(row[name], list) else row[name] or "" for name in columns] for row in rows
    ]
    return "".join("\t".join(line) + "\n" for line in [columns, *cells])


def jsonl(rows):
    return "".join(json.dumps({name: value for name, value in row.items() if value}) + "\n" for row in rows)


@dataclass
class RandomGraph:
    """`sources` maps a name to its rows by kind. `mappings` holds each file's rows."""

    sources: dict
    mappings: list
    ambiguous: str = "refuse"
    # How the mappings are given: as SSSOM files, as other files with steps, or as entries under `tables:`.
    mapping_form: str = "sssom"

    def project(self):
        """The files and the settings for `building.write_project`. Every other source is JSON Lines."""
        files = {f"m{place}.sssom.tsv": tsv(rows, MAPPING_COLUMNS) for place, rows in enumerate(self.mappings)}
        entry, tables, sources = {"ambiguous": self.ambiguous}, {}, {}
        if self.mapping_form != "sssom":
            files = {
                file: text.replace("subject_id", "to").replace("object_id", "from") for file, text in files.items()
            }
            entry["transform"] = {"rename": {"to": "subject_id", "from": "object_id"}}
        if self.mapping_form == "table":
            tables = {file.partition(".")[0]: file for file in files}
        mappings = [entry | {"table": name} for name in tables] or [entry | {"file": file} for file in files]
        for name, kinds in self.sources.items():
            write = jsonl if name in "bd" else tsv
            sources[name] = {kind: f"{name}_{kind}.{write.__name__}" for kind in kinds}
            files |= {sources[name][kind]: write(rows) for kind, rows in kinds.items()}
        return files, {"sources": sources, "tables": tables, "mappings": mappings}


SOURCES = st.fixed_dictionaries({"nodes": st.lists(NODE_ROWS, min_size=1, max_size=5), "edges": edge_rows()})
MAPPING_FILES = st.lists(st.lists(MAPPING_ROWS, max_size=5), max_size=2)
AMBIGUOUS = st.sampled_from(["refuse", "each", "first"])
MAPPING_FORMS = st.sampled_from(["sssom", "steps", "table"])
# Keeps one edge whatever else happens, since a graph that keeps none is refused.
ANCHOR = {"nodes": [{"id": "Z:0"}], "edges": [{"subject": "Z:0", "predicate": "biolink:related_to", "object": "Z:0"}]}


@st.composite
def random_graphs(draw):
    names = draw(st.permutations("abc"))[: draw(st.integers(1, 3))]
    sources = {name: draw(SOURCES) for name in names} | {"z": ANCHOR}
    return RandomGraph(sources, draw(MAPPING_FILES), draw(AMBIGUOUS), draw(MAPPING_FORMS))


def ambiguous_rows(identifier, matches):
    row = {"predicate_id": "skos:exactMatch", "predicate_modifier": None, "confidence": None}
    return [row | {"subject_id": match, "object_id": identifier} for match in matches]


@st.composite
def ambiguous_graphs(draw):
    """A random graph in which most subjects of edges have several matches, and are often no node."""
    graph = draw(random_graphs())
    matches = st.lists(st.sampled_from(["A:2", "A:3", "C:1", "B:2"]), min_size=2, max_size=3, unique=True)
    graph.mappings.insert(0, [row for end in ("A:1", "B:1") for row in ambiguous_rows(end, draw(matches))])
    for name, kinds in graph.sources.items():
        graph.sources[name] = kinds | {
            "nodes": [row for row in kinds["nodes"] if row["id"] != "B:1"] or [{"id": "A:3"}]
        }
    graph.sources["z"] = ANCHOR | {"nodes": [{"id": "Z:0"}, {"id": "A:2"}, {"id": "C:1"}]}
    graph.ambiguous = draw(st.sampled_from(["each", "each", "refuse"]))
    return graph
