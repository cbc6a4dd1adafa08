"""The merge rules, stated as plainly as possible, for a `RandomGraph`."""

from collections import Counter, defaultdict
from itertools import product

from kgmerge_assets import biolink

ENDS = ("subject", "object")
# Biolink's lists of text, and its slots of numbers.
SETS = {"category", "synonym", "provided_by", "publications", "has_evidence", "qualifiers"}
FLOATS = {"p_value", "log_odds_ratio_95_ci"}


def rows_of(graph, kind):
    return [
        {name: typed(name, value) for name, value in row.items() if value}
        | {"provided_by": [name], "file_source": f"{name}_{kind}"}
        for name, kinds in graph.sources.items()
        for row in kinds.get(kind, [])
    ]


def typed(name, value):
    if isinstance(value, list):
        return [typed(name, item) for item in value]
    return float(value) if name in FLOATS and value[0].isdigit() else value


def speller(graph):
    nodes = [Counter(row["id"].split(":")[0] for row in kinds.get("nodes", [])) for kinds in graph.sources.values()]
    ends = [
        Counter(row[end].split(":")[0] for row in kinds.get("edges", []) for end in ("subject", "object"))
        for kinds in graph.sources.values()
    ]
    in_biolink = {prefix: 1 for counts in (*nodes, *ends) for prefix in counts if prefix in biolink.PREFIXES}
    mapped = {
        row[side].split(":")[0]: 1 for rows in graph.mappings for row in rows for side in ("subject_id", "object_id")
    }

    def respell(identifier):
        prefix, local = identifier.split(":")
        for counts in (in_biolink, *nodes, *ends, mapped):
            if variants := [each for each in counts if each.lower() == prefix.lower()]:
                return f"{max(variants, key=counts.get)}:{local}"
        raise AssertionError(identifier)

    return respell


class Identity:
    """Which ids are one thing. `matches` has the best subjects of each ambiguous id."""

    def __init__(self, graph):
        self.respell, self.matches = speller(graph), {}
        rows = [
            (
                (file, -float(row["confidence"] or 1)),
                self.respell(row["subject_id"]),
                self.respell(row["object_id"]),
                row,
            )
            for file, rows in enumerate(graph.mappings)
            for row in rows
            if row["predicate_id"] == "skos:exactMatch"
        ]
        self.denied = [{subject, object_} for _, subject, object_, row in rows if row["predicate_modifier"]]
        self.ranked = sorted((row[:3] for row in rows if not row[3]["predicate_modifier"]), key=lambda row: row[0])
        while (split := self.apply_rows()) and graph.ambiguous != "first":
            self.matches |= split

    def apply_rows(self):
        """Map all ids that are not known to be ambiguous. Returns those that turn out to be."""
        self.parent, tiers, best = {}, {}, defaultdict(set)
        for tier, subject, object_ in self.ranked:
            joined = {self.root(subject), self.root(object_)}
            vetoed = any(set(map(self.root, pair)) == joined for pair in self.denied)
            if object_ not in (subject, *self.matches, *self.parent) and len(joined) == 2 and not vetoed:
                self.parent[object_], tiers[object_] = subject, tier
            if tiers.get(object_) == tier and subject != object_ and {subject, object_} not in self.denied:
                best[object_].add(subject)
        return {object_: subjects for object_, subjects in best.items() if len(set(map(self.root, subjects))) > 1}

    def root(self, identifier):
        return self.root(self.parent[identifier]) if identifier in self.parent else identifier

    def __call__(self, identifier):
        return self.root(self.respell(identifier))

    def ends(self, identifier, nodes):
        """With `ambiguous: each`, the ids that an edge's end becomes."""
        matches = sorted(set(map(self.root, self.matches.get(self(identifier), ()))) & set(nodes))
        return matches if matches and self(identifier) not in nodes else [self(identifier)]


def union(lists):
    return list(dict.fromkeys(item for each in lists for item in each))


def merge_rows(rows):
    merged = {}
    for name in union(rows):
        values = [row[name] for row in rows if name in row]
        merged[name] = union(values) if name in SETS else values[0]
    return merged


def merge_nodes(graph, canonical):
    groups = defaultdict(list)
    for row in rows_of(graph, "nodes"):
        groups[canonical(row["id"])].append(row)
    nodes = {}
    for identifier, rows in groups.items():
        own = [row for row in rows if row["id"] == identifier]
        others = [row for row in rows if row["id"] != identifier]
        node = merge_rows(own + [{k: v for k, v in row.items() if k != "iri" or not own} for row in others])
        nodes[identifier] = {"category": ["biolink:NamedThing"]} | node | {"id": identifier}
        mapped = sorted(other for other in canonical.parent if canonical.root(other) == identifier)
        if others or mapped:
            nodes[identifier]["equivalent_identifiers"] = union([[row["id"] for row in others], mapped])
    return nodes


def edge_key(row):
    measured = isinstance(row.get("p_value"), float) or "log_odds_ratio_95_ci" in row
    return (
        *(row.get(name) for name in ("subject", "predicate", "object", "p_value")),
        row.get("negated") == "true",
        frozenset(row.get("qualifiers", [])),
        tuple(row.get("log_odds_ratio_95_ci", [])),
        frozenset(row.get("publications", []) if measured else []),
    )


def normalized_edges(graph, canonical, nodes):
    """Each source's edges with canonical ends, followed by their second copies, their third, and so on."""
    numbered = []
    for row in rows_of(graph, "edges"):
        ends = (canonical.ends(row[end], nodes) if graph.ambiguous == "each" else [canonical(row[end])] for end in ENDS)
        for nth, pair in enumerate(product(*ends)):
            changed = {end: new for end, new in zip(ENDS, pair, strict=True) if new != row[end]}
            copy = {f"original_{end}": row[end] for end in changed} | row | changed
            numbered.append(((list(graph.sources).index(*row["provided_by"]), nth), copy))
    return [row for _, row in sorted(numbered, key=lambda entry: entry[0])]


def merge_edges(graph, canonical, nodes):
    """The edges in rank order, where a derived id is left out, and the number of dangling rows."""
    groups, dangling = defaultdict(list), 0
    for row in normalized_edges(graph, canonical, nodes):
        if row["subject"] in nodes and row["object"] in nodes:
            groups[edge_key(row)].append(row)
        else:
            dangling += 1
    edges, held = [], set()
    for first, *rest in groups.values():
        edge = merge_rows([first, *({k: v for k, v in row.items() if not k.startswith("original_")} for row in rest)])
        if "negated" in edge:
            edge["negated"] = edge["negated"] == "true"
        if "id" in edge and edge["id"] in held:
            edge["original_id"] = edge.pop("id")
        held.add(edge.get("id"))
        edges.append(edge)
    return edges, dangling
