"""Reshape a generated TSV graph into one that is hard in a particular way."""

import duckdb

TSV = "header, delimiter '\t', quote ''"


def _rewrite(path, query):
    with duckdb.connect() as db:
        db.execute("create table t as from read_csv(?, delim = '\t', quote = '', all_varchar = true)", [str(path)])
        db.execute(f"copy ({query}) to ? ({TSV})", [str(path)])


def duplicates(folder):
    """Half of all edges repeat the other half, with other ids and publications."""
    for path in folder.glob("sources/*_edges.tsv"):
        half = "from t where rowid % 2 = 0"
        again = "* replace (id || 'b' as id, 'PMID:' || rowid as publications)"
        _rewrite(path, f"select * {half} union all select {again} {half}")


def hub(folder):
    """One node is described by as many rows as there are edges, and ends a fifth of them."""
    size = sum(path.read_bytes().count(b"\n") - 1 for path in folder.glob("sources/*_edges.tsv"))
    rows = "select 'HP:00000001' as id, 'biolink:PhenotypicFeature' as category, 'name ' || i as synonym"
    duckdb.execute(f"copy ({rows} from range({size}) t(i)) to ? ({TSV})", [str(folder / "sources/hub_nodes.tsv")])
    for path in folder.glob("sources/*_edges.tsv"):
        _rewrite(path, "select * replace (if(rowid % 5 = 0, 'HP:00000001', object) as object) from t")


def sparse(folder):
    """Every edge file has 200 more columns, each filled in one row of a hundred."""
    more = ", ".join(f"if(hash(id, {n}) % 100 = 0, 'value ' || rowid % 977, null) as extra_{n}" for n in range(200))
    for path in folder.glob("sources/*_edges.tsv"):
        _rewrite(path, f"select *, {more} from t")


def messy(folder):
    """CRLF line ends, quoted cells and padded ids."""
    for path in folder.glob("sources/*.tsv"):
        text = path.read_bytes().replace(b"\tmanual_agent\tPMID:1", b'\t"manual_agent"\tPMID:1')
        path.write_bytes(text.replace(b"7\tbiolink:", b"7 \tbiolink:").replace(b"\n", b"\r\n"))


def chains(folder):
    """Every alias reaches its canonical id through a chain of eight mappings."""
    step = "if(n = {end}, {id}, 'STEP' || (n + {shift}) || ':' || replace(object_id, ':', '_')) as {id}"
    ends = [step.format(end=7, id="subject_id", shift=1), step.format(end=0, id="object_id", shift=0)]
    for path in folder.glob("mappings/*.tsv"):
        _rewrite(path, f"select t.* replace ({', '.join(ends)}) from t, range(8) r(n)")


SHAPES = {shape.__name__: shape for shape in (duplicates, hub, sparse, messy, chains)}
