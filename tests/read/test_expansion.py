"""Small files that hold far more than their size, and damage that Python's own readers let pass."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import limits
from kgmerge_assets.read.parsers import columnar, delimited

NODES = b"id\nA:1\n"


@pytest.fixture
def low_floor(monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_FLOOR", 1 << 20)
    monkeypatch.setattr(columnar, "_BATCH_BYTES", 1 << 20)


def parquet(columns, **options):
    written = io.BytesIO()
    pq.write_table(pa.table(columns), written, compression="zstd", write_statistics=False, **options)
    return written.getvalue()


def repeated(value, count):
    """A short first value, so that the first row says nothing of the others."""
    return pa.DictionaryArray.from_arrays(np.minimum(np.arange(count, dtype=np.int32), 1), ["a", value])


def tarred(names):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name in names:
            entry = tarfile.TarInfo(name)
            entry.size = len(NODES)
            tar.addfile(entry, io.BytesIO(NODES))
    return packed.getvalue()


def zipped(name, data):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return packed.getvalue()


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize("as_categories", [False, True])
@pytest.mark.parametrize("as_list", [False, True])
def test_parquet_that_expands_to_gigabytes_is_refused(read, low_floor, as_categories, as_list):
    count = 20_000
    long = repeated("x" * 1_000_000, count)
    column = pa.ListArray.from_arrays(np.arange(count + 1, dtype=np.int32), long) if as_list else long
    content = parquet({"id": repeated("A:1", count), "xref": column}, store_schema=as_categories)
    with pytest.raises(DataError, match="500 times its size"):
        read.nodes(content, "n.parquet")


def test_one_long_value_in_parquet_is_read(read, low_floor):
    names = ["x" * 100_000, *["a"] * 99]
    assert read.nodes(parquet({"id": [f"A:{n}" for n in range(100)], "name": names}), "n.parquet")["name"] == names


def test_a_view_without_end_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_FLOOR", 0)
    path = read.folder() / "g.duckdb"
    with duckdb.connect(path) as database:
        database.execute("create view nodes as select 'A:1' id, repeat('x', 1000) as name from range(1000000000000)")
    with pytest.raises(DataError, match="500 times its size"):
        read.nodes(path)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, lambda data: zipped("nodes.tsv", data)])
def test_a_file_past_the_limit_is_refused_before_it_is_parsed(read, low_floor, monkeypatch, pack):
    monkeypatch.setattr(delimited, "_jobs", None)
    with pytest.raises(DataError, match="500 times its size"):
        read.nodes(pack(b"id\nA:" + b"1" * (8 << 20)))


@pytest.mark.parametrize(("first", "name"), [("id\nA:1\n", "n.tsv"), ('{"id": "A:1"}\n', "n.jsonl")])
def test_blank_lines_are_read_up_to_their_limit(read, monkeypatch, first, name):
    monkeypatch.setattr(limits, "BLANK_LINES", 100_000)
    last = first.splitlines()[-1]
    assert read.nodes(first + "\n" * 99_000 + last, name)["_row"][1] == 99_001 + first.count("\n")
    with pytest.raises(DataError, match="over 100,000 blank lines"):
        read.nodes(first + " \r\n" * 101_000, name)


TAR = tarred(["a_nodes.tsv", "b_nodes.tsv"])
DAMAGED = {
    "cut-in-a-header.tar": TAR[:1100],
    "cut-between-members.tar": TAR[:1024],
    "flipped-header.tar.gz": gzip.compress(flipped(TAR, 1030)),
    "zeroed-header.tar": TAR[:1024] + bytes(512) + TAR[1536:],
    "second-stream.tsv.bz2": bz2.compress(NODES) + flipped(bz2.compress(b"A:2\n"), 0),
    "second-stream.tsv.xz": lzma.compress(NODES) + flipped(lzma.compress(b"A:2\n"), 0),
    "joined.zip": zipped("a_nodes.tsv", NODES) + zipped("b_nodes.tsv", NODES),
    "empty.jsonl.gz": b"",
}


@pytest.mark.parametrize("name", DAMAGED)
def test_damage_that_looks_like_the_end_of_the_data_fails(read, name):
    with pytest.raises(DataError, match="damaged or cut short"):
        read.nodes(DAMAGED[name], name)


def test_a_parquet_footer_that_contradicts_itself_fails(read):
    # Makes the column required, while its statistics still count nulls.
    written = io.BytesIO()
    pq.write_table(pa.table({"id": ["A:1"]}), written)
    content = written.getvalue().replace(b"%\x02\x18\x02id", b"%B\x18\x02id")
    with pytest.raises(DataError, match="cannot be read as Parquet"):
        read.nodes(content, "n.parquet")
