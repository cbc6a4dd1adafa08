"""Small graphs written as rows, and what became of them."""

import json

from building import build


def node(identifier, category="Gene", **more):
    return {"id": identifier, "category": [f"biolink:{category}"]} | more


def edge(statement, **more):
    subject, predicate, other = statement.split()
    return {"subject": subject, "predicate": f"biolink:{predicate}", "object": other} | more


def files_of(**tables):
    """Each keyword, such as `a_nodes`, becomes a JSON Lines file. One without rows holds `[]`."""
    return {f"{name}.jsonl": "".join(json.dumps(row) + "\n" for row in rows) or "[]" for name, rows in tables.items()}


def mapping(*pairs):
    """Each pair is a canonical id and a former one."""
    return {"m.sssom.tsv": "subject_id→object_id\n" + "".join(pair.replace(" ", "→") + "\n" for pair in pairs)}


def balanced(folder, files, **settings):
    """Build, and hold the ledger against the release's tables."""
    built = build(folder, files, **settings)
    for kind in ("nodes", "edges"):
        ledger = f"select coalesce(sum(kept), 0), coalesce(sum(filtered), 0) from row_ledger where kind = '{kind}'"
        tables = f"select (select count(_line) from {kind}), (select count(*) from filtered_{kind})"
        assert built.rows(ledger) == built.rows(tables)
    assert built.rows("from row_ledger where rows_read <> rejected+filtered+dangling+merged+singleton+kept") == []
    return built
