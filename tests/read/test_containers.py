import bz2
import gzip
import io
import json
import lzma
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import LINE_BITS
from kgmerge_assets.read.files import limits
from kgmerge_assets.read.files.block import InputFile, Target
from kgmerge_assets.read.kgx.ingest import ingest
from kgmerge_assets.read.parsers.detection import kinds_in, source_name
from kgmerge_assets.settings.source_settings import ReadOptions
from kgmerge_assets.system.remote import Remote

NODES = b"id\nA:1\nA:2\n"
EDGES = b"subject,predicate,object\nA:1,p,A:2\n"
REAL = Path(__file__).parents[3] / "shared" / "real"


def tarred(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return packed.getvalue()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def parquet(**columns):
    written = io.BytesIO()
    pq.write_table(pa.table(columns), written)
    return written.getvalue()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_compression_is_told_from_the_bytes_and_damage_is_named(read, compress):
    assert read.nodes(compress(NODES) + compress(b"A:3\n"))["id"] == ["A:1", "A:2", "A:3"]
    with pytest.raises(DataError, match="damaged or cut short"):
        read.nodes(compress(NODES)[:-5])


@pytest.mark.parametrize(("pack", "name"), [(tarred, "g.tar.gz"), (zipped, "g.zip")])
def test_an_archive_gives_its_members_of_the_kind_asked_for(read, pack, name):
    members = {
        "README.txt": b"Read me",
        "metadata.json": b'{"id": "g"}',
        "g/._a_nodes.tsv": b"\0",
        "../a_nodes.tsv.gz": gzip.compress(NODES),
        "a_edges.csv": EDGES,
        "b_nodes.parquet": parquet(id=["A:3"]),
    }
    file = read.file(pack(members), name)
    found = read.ingest([file], "nodes")
    assert found["_row"] == [2, 3, (1 << LINE_BITS) + 1]
    assert (found["_file"][2], found["file_source"][2]) == (f"{name}/b_nodes.parquet", "b_nodes")
    assert read.ingest([file], "edges")["object"] == ["A:2"]
    assert kinds_in(file.path) == {"nodes", "edges"}
    assert list(file.path.parent.iterdir()) == [file.path]
    assert read.nodes(pack({"genes.tsv": NODES}), name)["id"] == ["A:1", "A:2"]
    with pytest.raises(DataError, match="holds no edges"):
        read.edges(pack({"a_nodes.tsv": NODES}), name)


def test_a_folder_of_parquet_parts_is_one_file(read):
    folder = read.folder() / "kg_nodes.parquet"
    (folder / "taxon=a%3A1").mkdir(parents=True)
    (folder / "_SUCCESS").touch()
    (folder / "part-0.parquet").write_bytes(parquet(id=["A:1"], n=[1]))
    (folder / "taxon=a%3A1" / "part-0.snappy.parquet").write_bytes(parquet(id=["A:2"], n=[0.5]))
    found = read.nodes(folder)
    assert (found["_row"], found["taxon"], found.columns["n"].item) == ([1, 2], [None, "a:1"], "float")
    assert (found["file_source"][1], kinds_in(folder)) == ("kg_nodes", {"nodes"})


@pytest.mark.parametrize("name", ["n.parquet", "n.duckdb", "n.xlsx", "n.zip"])
def test_a_damaged_binary_file_is_named(read, name):
    with pytest.raises(DataError, match=name):
        read.nodes(b"PK\3\4" + bytes(200), name)


def test_a_missing_file_is_named(read):
    with pytest.raises(DataError, match=r"typo\.tsv cannot be opened"):
        read.nodes(read.root / "typo.tsv")


def test_a_release_database_reads_back_without_its_bookkeeping(read):
    path = read.folder() / "graph.duckdb"
    with duckdb.connect(path) as database:
        database.execute("""
            create table row_ledger (source text);
            create table nodes as
            select 'A:1' id, ['x|y'] xref, '{"a": 1}'::json o, ['{"b": 2}'::json] sources, 3 _row, 1::hugeint n
        """)
    found = read.nodes(path)
    assert list(found.columns) == ["id", "xref", "o", "sources", "n", "provided_by", "file_source"]
    assert (found["xref"], found["o"], found["n"]) == ([["x|y"]], ['{"a":1}'], ["1"])
    assert (found.columns["sources"].item, found.columns["sources"].is_list) == ("json", True)
    assert kinds_in(path) == {"nodes", "edges"}
    assert read.nodes(gzip.compress(path.read_bytes()), "g.duckdb.gz")["id"] == ["A:1"]
    with pytest.raises(DataError, match="holds no edges"):
        read.edges(path)


@pytest.mark.parametrize(
    ("name", "kinds", "source"),
    [
        ("hgnc_nodes.tsv", {"nodes"}, "hgnc"),
        ("v1.2.EDGES.jsonl.gz", {"edges"}, "v1.2"),
        ("nodes_go.csv", {"nodes"}, "go"),
        ("go_edges_2024.tsv", {"edges"}, "go_2024"),
        ("GeneNodes.txt", {"nodes"}, "Gene"),
        ("lymph_nodes_edges.tsv", {"edges"}, "lymph_nodes"),
        ("nodes.tsv", {"nodes"}, "kegg"),
        ("metabolites.json", {"nodes", "edges"}, "metabolites"),
        *((name, set(), None) for name in ("README.md", ".a_nodes.tsv", "~$a_nodes.xlsx", "a_nodes.sssom.tsv")),
        *((name, set(), None) for name in ("knowledges.tsv", "a_nodes.tsv.bak", "manifest.json", "Thumbs.db")),
    ],
)
def test_a_found_file_is_known_by_its_name(tmp_path, name, kinds, source):
    path = tmp_path / "kegg" / name
    path.parent.mkdir()
    path.write_text('{"nodes": 3}' if name == "manifest.json" else '{"nodes": [], "edges": []}')
    assert kinds_in(path) == kinds
    assert source is None or source_name(path) == source


def test_input_past_a_limit_is_refused(read, monkeypatch):
    wide = ["id", *map(str, range(limits.COLUMNS))]
    deep = '{"id": "A:1", "x": ' + "[" * 5000 + "]" * 5000 + "}\n"
    layered = NODES
    for _ in range(limits.LAYERS + 1):
        layered = gzip.compress(layered)
    monkeypatch.setattr(limits, "EXPANSION_FLOOR", 1000)
    monkeypatch.setattr(limits, "LINE_BYTES", 1 << 20)
    for content, name, message in [
        ("→".join(wide), "n.tsv", "10,000 columns"),
        (json.dumps(dict.fromkeys(wide, 1)), "n.jsonl", "10,000 columns"),
        ("".join(f'{{"id": "A:1", "k{n}": 1}}\n' for n in range(50_000)), "n.jsonl", "10,000 columns"),
        (deep * 70, "n.jsonl", "line 1: values are nested over 100"),
        (f"[{deep}]", "n.json", "nested over 100"),
        ("id\n" + "a" * (5 << 20), "n.tsv", "line 2: the line is longer"),
        (zstd(b"id\n" + b"A:1\n" * 10**6), "n.tsv.zst", "500 times"),
        (layered, "n.tsv.gz", "4 layers"),
    ]:
        with pytest.raises(DataError, match=message):
            read.nodes(content, name)


def test_two_thousand_sparse_columns_are_read(read):
    rows = [f"A:{n}" + "→" * (n + 1) + "x\n" for n in range(0, 2000, 40)]
    found = read.nodes("id→" + "→".join(f"c{n}" for n in range(2000)) + "\n" + "".join(rows))
    assert (found["c1960"][-2:], found.columns["c1"].item) == ([None, "x"], "none")


def test_reading_does_not_import_pandas(read):
    files = [
        read.file(tarred({"a_nodes.tsv": b"id\txref\nA:1\t['a']\n\tx\nA:2\n"}), "g.tar.gz"),
        read.file('{"id": "A:1", "x": [1.5]}\n' * 70, "n.jsonl"),
        read.file('{"id": "A:1", "x": {"a": 1}}\n', "n.jsonl"),
        read.file(parquet(id=["A:1"], x=[[1]]), "n.parquet"),
    ]
    script = """
import sys, pathlib
from kgmerge_assets.read.kgx.ingest import *
files = [InputFile(pathlib.Path(each), each) for each in sys.argv[2:]]
print(ingest(files, Target("s", "nodes"), ReadOptions(), pathlib.Path(sys.argv[1])).rows_read, "pandas" in sys.modules)
"""
    command = [sys.executable, "-c", script, read.folder(), *(file.path for file in files)]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "75 False\n"


@pytest.mark.skipif(not REAL.is_dir(), reason="the published files are not here")
def test_published_files_need_no_settings(read):
    expected = json.loads((REAL / "expected.json").read_text())
    for name, graph in expected["kgx"].items():
        nodes, edges = (
            read.ingest([InputFile(REAL / each, each) for each in graph[kind]], kind) for kind in ("nodes", "edges")
        )
        triples = {(row["subject"], row["predicate"], row["object"]) for row in edges.rows}
        assert (len(set(nodes["id"])), len(triples)) == (graph["distinct_nodes"], graph["distinct_triples"]), name
    for name, used in expected["sssom"].items():
        assert read.mappings(REAL / name)[0].rows.rows >= max(used, 1)


def test_inputs_and_parts_may_be_on_another_filesystem():
    root = Remote("memory://test-readers")
    (root / "out").mkdir(parents=True)
    (root / "g.zip").write_bytes(zipped({"a_nodes.tsv": NODES}))
    (root / "b.parquet").write_bytes(parquet(id=["A:3"]))
    files = [InputFile(root / name, name) for name in ("g.zip", "b.parquet")]
    found = ingest(files, Target("lab", "nodes"), ReadOptions(), root / "out")
    assert (found.accepted.rows, [each.name for each in (root / "out").iterdir()]) == (3, ["nodes-00001.parquet"])


def test_the_format_setting_overrides_detection(read):
    assert read.nodes('{"a"→id\nx→A:1\n', "n.json", format="tsv")["id"] == ["A:1"]
    assert read.nodes(zipped({"a_nodes.dat": NODES}), "g.zip", format="csv")["id"] == ["A:1", "A:2"]
    assert read.nodes('{"id": "A:1", "edges": []}', "n.json", format="jsonl")["id"] == ["A:1"]


@pytest.mark.parametrize("extension", ["tsv", "csv", "jsonl", "json", "parquet", "duckdb", "xlsx", "obo", "gaf", "gmt"])
@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf \r\n\n", gzip.compress(b"")], ids=["none", "blank", "gzip"])
def test_an_empty_file_is_refused_in_every_format(read, extension, content):
    for reader in (read.nodes, read.table):
        with pytest.raises(DataError, match=rf"n\.{extension} is empty"):
            reader(content, f"n.{extension}")
