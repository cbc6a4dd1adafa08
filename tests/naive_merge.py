"""The merge rules, stated as plainly as possible, for a `RandomGraph`."""

from collections import Counter, defaultdict

from kgmerge_assets import biolink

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


def canonical_ids(graph):
    respell, parent = speller(graph), {}
    ranked = [
        (respell(row["subject_id"]), respell(row["object_id"]), row["predicate_modifier"])
        for rows in graph.mappings
        for row in sorted(rows, key=lambda row: -float(row["confidence"] or 1))
        if row["predicate_id"] == "skos:exactMatch"
    ]

    def root(identifier):
        return root(parent[identifier]) if identifier in parent else identifier

    for subject, object_, modifier in ranked:
        joined = {root(subject), root(object_)}
        vetoed = any({root(a), root(b)} == joined for a, b, negated in ranked if negated)
        if not modifier and object_ not in parent and len(joined) == 2 and not vetoed:
            parent[object_] = subject
    return lambda identifier: root(respell(identifier))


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
        if others:
            nodes[identifier]["equivalent_identifiers"] = union([[row["id"] for row in others]])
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


def merge_edges(graph, canonical, nodes):
    """The edges in rank order, where a derived id is left out, and the number of dangling rows."""
    groups, dangling = defaultdict(list), 0
    for row in rows_of(graph, "edges"):
        for end in ("subject", "object"):
            if canonical(row[end]) != row[end]:
                row.setdefault(f"original_{end}", row[end])
                row[end] = canonical(row[end])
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
