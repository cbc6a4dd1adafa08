"""Damages good files at random. Every row must then be accounted for, or the error must name the file.

Each row holds a token that no edit touches. `KGMERGE_FUZZ_RUNS=2000 pytest tests/read/test_fuzz.py` runs longer.
"""

import bz2
import gzip
import io
import json
import lzma
import os
import random
import re
import tarfile
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import chunks
from kgmerge_assets.read.parsers import documents

RUNS = int(os.environ.get("KGMERGE_FUZZ_RUNS", 30))
TOKEN = re.compile(r"(T:9\d\d9)")
NOISE = [
    *'""\'\t\t,,;|\n\n\r #[]{}:\\\0\x1fǂé\ufeff',
    "\r\n",
    "\n\n",
    '""',
    "\n#",
    "null",
    "1e999",
    "\\u",
    "\nid",
    "['",
]
WORDS = ["a", "b c", "", "1", "0.5", "X:1|Y:2", "['X:1', 'Y:2']", '["a"]', "x;y", "id", "biolink:Gene", '[{"a": 1}]']


def tokens(rng):
    return [f"T:9{number:02}9" for number in range(rng.randint(1, 8))]


def delimited(rng, names, cells):
    """Under titles or comments, with the columns in any order."""
    delimiter, order = rng.choice("\t\t,;"), rng.sample(range(len(names)), len(names))

    def line(row):
        quoted = [f'"{each.replace(chr(34), 2 * chr(34))}"' if delimiter in each else each for each in row]
        return delimiter.join(quoted[at] for at in order) + "\n"

    above = rng.choice(["", "", "# made by hand\n", "Our table of 2024\n\n"])
    return above + "".join(map(line, [names, *map(cells, tokens(rng))]))


def nodes_table(rng):
    names = ["id", "name", "xref", "n:int[]", "sources"]
    return delimited(rng, names, lambda token: [token, *rng.choices(WORDS, k=4)]), "f.tsv"


def plain_table(rng):
    return delimited(rng, ["gene", "note", "level"], lambda token: [token, rng.choice(WORDS), "1"]), "f.csv"


def mappings(rng):
    names = ["subject_id", "predicate_id", "object_id", "confidence"]
    table = delimited(rng, names, lambda token: [token, "skos:exactMatch", "B:1", "0.5"])
    return "#curie_map:\n#  B: http://example.org/b/\n" + table, "f.sssom.tsv"


def records(rng):
    values = [*WORDS, 1, 0.5, None, True, [], ["a", "b"], [1, None], {"a": [1]}, 2**70]
    return [
        {"id": token, **{key: rng.choice(values) for key in rng.sample(["name", "xref", "x"], 2)}}
        for token in tokens(rng)
    ]


def json_lines(rng):
    return "".join(json.dumps(each) + "\n" for each in records(rng)), "f.jsonl"


def json_document(rng):
    document = rng.choice([records(rng), {"nodes": records(rng), "edges": []}])
    return json.dumps(document, indent=rng.choice([None, 1])), "f.json"


def edited(rng, text, most):
    parts = TOKEN.split(text)
    for _ in range(rng.randint(1, most)):
        at = rng.randrange(0, len(parts), 2)
        start = rng.randint(0, len(parts[at]))
        parts[at] = parts[at][:start] + rng.choice(["", *NOISE]) + parts[at][start + rng.choice([0, 0, 1, 2]) :]
    return "".join(parts)


def everything_read(read, make, content, name, **options):
    if make is plain_table:
        return read.table(content, name, **options)
    if make is mappings:
        return read.mappings(content, name)[1]
    found = read.nodes(content, name, **options)
    return found.rows + found.rejected


# A reader that refuses everything loses no row either. A document may be refused only if Python refuses it too.
@pytest.mark.parametrize(
    ("make", "refused_share"),
    [(nodes_table, 0.3), (plain_table, 0.3), (mappings, 0.6), (json_lines, 0.4), (json_document, 0.85)],
)
def test_no_row_of_an_edited_text_file_is_lost(read, monkeypatch, make, refused_share):
    refused = 0
    for seed in range(RUNS):
        rng = random.Random(seed)
        text, name = make(rng)
        # One wrong character breaks a whole document, so several edits would leave few to read.
        content = edited(rng, text, 1 if make is json_document else 4)
        monkeypatch.setattr(chunks, "BLOCK_BYTES", rng.choice([256, 1 << 16]))
        monkeypatch.setattr(documents, "BLOCK_BYTES", rng.choice([16, 1 << 16]))
        assert TOKEN.findall(str(everything_read(read, make, text, name))) == TOKEN.findall(text), (seed, text)
        try:
            rows = everything_read(read, make, content, name, malformed=rng.choice(["fail", "reject", "reject"]))
        except DataError as error:
            assert name in str(error), (seed, content)
            assert make is not json_document or not is_document_of_nodes(content), (seed, content)
            refused += 1
            continue
        assert lost_tokens(make, text, content, rows) == [], (seed, content)
    assert refused <= refused_share * RUNS


def is_document_of_nodes(content):
    """By Python's own parser."""
    try:
        document = json.loads(content)
    except ValueError:
        return False
    nodes = document.get("nodes") if isinstance(document, dict) else document
    return isinstance(nodes, list) and all(isinstance(node, dict) and "id" in node for node in nodes)


def lost_tokens(make, text, content, rows):
    kept = set(TOKEN.findall(str(rows)))
    if make is mappings:
        # A mapping keeps only some of its cells, so its line stands for it. A commented-out one is no row.
        starts = {row["_row"] for row in rows}
        for number, line in enumerate(content.split("\n"), 1):
            if number in starts or line.lstrip("\ufeff \r").startswith("#"):
                kept.update(TOKEN.findall(line))
    # An edit that deletes the header's line end makes the first row part of the header.
    joined = TOKEN.split(content)[0].count("\n") < TOKEN.split(text)[0].count("\n")
    return [token for token in TOKEN.findall(text)[joined:] if token not in kept]


def tsv(ids):
    return "".join(f"{each}\n" for each in ["id", *ids]).encode()


def tarred(one, other, mode="w"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode, format=tarfile.GNU_FORMAT) as tar:
        for name, ids in (("a_nodes.tsv", one), ("b_nodes.tsv", other)):
            entry = tarfile.TarInfo(name)
            entry.size = len(tsv(ids))
            tar.addfile(entry, io.BytesIO(tsv(ids)))
    return packed.getvalue()[:3072]


def zipped(one, other):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, ids in (("a_nodes.tsv", one), ("b_nodes.tsv", other)):
            archive.writestr(zipfile.ZipInfo(name), tsv(ids))
    return packed.getvalue()


def parquet(one, other):
    written = io.BytesIO()
    pq.write_table(pa.table({"id": one + other}), written, row_group_size=len(one), write_page_checksum=True)
    return written.getvalue()


def workbook(one, other):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for each in ["id", *one, *other]:
        book.active.append([each])
    book.save(saved)
    return saved.getvalue()


def two_streams(compress):
    return lambda one, other: [compress(tsv(one)), compress(tsv(other)[3:])]


CONTAINERS = {
    "f.tar": tarred,
    "f.tar.gz": lambda *ids: gzip.compress(tarred(*ids), mtime=0),
    "f.tar.xz": lambda *ids: lzma.compress(tarred(*ids)),
    "f.zip": zipped,
    "f.tsv.gz": two_streams(lambda data: gzip.compress(data, mtime=0)),
    "f.tsv.bz2": two_streams(bz2.compress),
    "f.tsv.xz": two_streams(lzma.compress),
    "f.tsv.zst": two_streams(lambda data: pa.compress(data, "zstd", asbytes=True)),
    "f.parquet": parquet,
    "f.xlsx": workbook,
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_damaged_container_fails_or_gives_every_row(read, name):
    ids = [f"A:{number}" for number in range(8)]
    packed = CONTAINERS[name](ids[:4], ids[4:])
    streams = packed if isinstance(packed, list) else [packed]
    whole = b"".join(streams)
    assert read.nodes(whole, name)["id"] == ids
    for seed in range(RUNS):
        rng = random.Random(seed)
        at = rng.randrange(len(whole))
        # Arrow writes zstd with no checksum, and tar has none for its members' content.
        can_notice = not name.endswith("zst") and not (name == "f.tar" and at // 512 in (1, 3))
        if can_notice and seed % 3:
            damaged = whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :]
        else:
            # Cut between two streams, the file is a whole one.
            damaged = whole[: at - (at == len(streams[0]))]
        try:
            assert read.nodes(damaged, name)["id"] == ids, (seed, at)
        except DataError as error:
            assert name in str(error), (seed, at)
