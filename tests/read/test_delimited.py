import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import LINE_BITS
from kgmerge_assets.read.kgx import parts
from kgmerge_assets.settings.source_settings import ReadOptions

seeded = settings(
    derandomize=True, deadline=None, max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
CLEAN = "id→category→name\nA:1→biolink:Gene→one\nA:2→biolink:Gene→\nA:3→biolink:Gene→thrée\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("\n", "\n\n→→\n  \n"),
        CLEAN.replace("→\n", "\n"),
        CLEAN.replace("\n", "→→\n"),
        CLEAN.replace("one", "one→→"),
        CLEAN.replace("→", ","),
        CLEAN.replace("→", ", "),
        "sep=;\n" + CLEAN.replace("→", ";"),
        CLEAN.replace("→", "|"),
        "#" + CLEAN,
        "# id→category→name\n" + CLEAN,
        "Curated genes, March→→\n\n# by hand\n" + CLEAN,
        CLEAN.replace("id→category→name", '"ID"→ Category→biolink:name ').replace("A:1", "\xa0A:1 "),
        "```tsv\n" + CLEAN + "```\n",
        CLEAN + "\x1a",
    ],
)
def test_the_way_a_file_was_saved_does_not_change_its_rows(read, content):
    found = read.nodes(content)
    assert (found["id"], found["name"], found.rejected) == (["A:1", "A:2", "A:3"], ["one", None, "thrée"], [])
    assert list(found.columns) == ["id", "category", "name", "provided_by", "file_source"]


def test_values_stay_as_written(read):
    values = ["007", "NA", "null", "1e5", " padded ", "a|b", "2024-03-01", "a\rb", "a\0b"]
    found = read.nodes("id→code\n" + "".join(f"A:1→{value}\n" for value in values))
    assert found["code"] == values
    assert (found.columns["code"].item, found.columns["code"].needs_escaping) == ("text", True)


def test_rows_are_numbered_by_file_and_physical_line(read):
    files = [read.file('#x\nid→name\n\nA:1→"a\nb"\nA:2→c\n', "a.tsv"), read.file("id\nA:3\n", "v1.2_b.nodes.tsv")]
    found = read.ingest(files, "nodes")
    assert found["_row"] == [4, 6, (1 << LINE_BITS) + 2]
    assert found["file_source"] == ["a", "a", "v1.2_b.nodes"]
    assert found.ingested.rows_by_file == {"a.tsv": 2, "v1.2_b.nodes.tsv": 1}


@pytest.mark.parametrize("ragged", ["", "A:5→x→→\n"])
def test_stray_quotes_swallow_no_rows(read, ragged):
    found = read.nodes('id→name\nA:1→"open\nA:2→5" bit\nA:3→shut"\nA:4→"a ""b"" c"\n' + ragged)
    assert found["name"][:4] == ['"open', '5" bit', 'shut"', 'a "b" c']


def test_a_quoted_cell_over_several_lines_is_read_whole(read):
    found = read.nodes('id→name→note\nA:1→"a\n\nb"→"c\nd"\nA:2→e→"f\ng"\nA:3→h→i\n')
    assert (found["name"], found["note"]) == (["a\n\nb", "e", "h"], ["c\nd", "f\ng", "i"])


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ('id→name→x\nA:1→"open\nA:2→b→shut"\n', "n.tsv", "line 2: a quote opens"),
        ('id,name\nA:1,x\nA:2,"open\nA:3,y\n', "n.csv", "line 3: a quote opens"),
        ("id→name\nA:1→a\nA:2→b→c\n", "n.tsv", "line 3: the row has 3 cells"),
        ('id→name→x\nA:1→"a→b"→\n', "n.tsv", "line 2: a quoted cell holds a tab"),
        ("id→name\nA:1→a\nA:2→é\n".replace("→", "\t").encode("cp1252"), "n.tsv", "line 3: .* `encoding`"),
        ("id\nA:1\n".encode("utf-16"), "n.tsv", "`encoding`"),
        ("curie→name\nA:1→ID\nA:2→b\n", "n.tsv", "no 'id' column"),
        ("id→subject→predicate→object\n1→A:1→p→A:2\n", "e.tsv", "given as nodes"),
        ("", "n.tsv", "empty"),
        ("<!DOCTYPE html>\n<p>Sign in", "n.tsv", "web page"),
        ("version https://git-lfs.github.com/spec/v1\n", "n.tsv", "LFS"),
    ],
)
def test_an_unreadable_file_fails_with_its_cause(read, content, name, message):
    with pytest.raises(DataError, match=f"{name}.*{message}"):
        read.nodes(content, name)


def test_malformed_rows_are_set_aside_on_request(read):
    found = read.nodes("id→name\nA:1→a→b\n→c\nA:2→d\n", malformed="reject")
    assert found["id"] == ["A:2"]
    assert [(row["_row"], row["content"]) for row in found.rejected] == [(2, "A:1\ta\tb"), (3, '{"name":"c"}')]


def test_rows_that_are_no_data_are_rejected_and_spoil_no_type(read):
    header = "id:ID→name→n:int→negated\n"
    found = read.nodes(f"{header}A:1→a→1\n{header} →b\n# ends here\nTotal→→1\nSource: the lab\n")
    reasons = [row["reason"] for row in found.rejected]
    assert reasons == ["repeats the header", "no id", "a comment", "a total", "a note"]
    assert found.columns["n"].item == "integer"


def test_settings_say_what_the_file_cannot(read):
    content = 'id~xref~name\nA:1~X:1;Y|1~"é"\n'.encode("utf-16")
    found = read.nodes(content, delimiter="~", list_separator=";", quoting="none", encoding="utf-16")
    assert (found["xref"], found["name"]) == ([["X:1", "Y|1"]], ['"é"'])
    assert read.nodes('id→name\nA:1→"a→b"\n', quoting="csv")["name"] == ["a\tb"]


@pytest.mark.parametrize("wrong", [{"delimiter": "ab"}, {"encoding": "hex"}, {"list_separator": ""}])
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(ValidationError):
        ReadOptions(**wrong)


def test_a_header_alone_gives_columns_and_no_parts(read):
    found = read.edges("subject→predicate→object→xref\n")
    assert (found.ingested.accepted.parts, found.columns["xref"].item) == ((), "none")


def test_the_same_input_gives_the_same_bytes(read, small_blocks, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 50)
    content = "id→name→provided_by\n" + "".join(f"A:{n}→{'x' * (n > 120)}→{'p' * (n == 70)}\n" for n in range(200))
    one, other = read.nodes(content), read.nodes(content)
    names = [part.name for part in one.ingested.accepted.parts]
    assert len(names) > 2
    assert one["provided_by"][69:72] == [["lab"], ["p"], ["lab"]]
    assert [(one.folder / name).read_bytes() for name in names] == [(other.folder / n).read_bytes() for n in names]


@seeded
@given(st.data(), st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n"]))
def test_what_a_spreadsheet_saves_reads_back_across_blocks(read, small_blocks, data, delimiter, line_end):
    cell = st.text('ab é",;\n|\\', max_size=8)
    rows = data.draw(st.lists(st.tuples(cell, cell), max_size=20))
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter, lineterminator=line_end).writerows(
        [("id", "x", "y"), *(("A:1", *row) for row in rows)]
    )
    found = read.nodes(saved.getvalue(), "n.csv")
    assert list(zip(found["x"], found["y"], strict=True)) == [(x or None, y or None) for x, y in rows]


@seeded
@given(st.lists(st.text('a" é,\\', max_size=6), max_size=20), st.sampled_from(["", "A:2→z→\n"]))
def test_unquoted_tsv_reads_back_if_wrapped_values_are_wrapped_again(read, small_blocks, names, ragged):
    def written(name):
        looks_wrapped = len(name) > 1 and name[0] == name[-1] == '"' and '"' not in name[1:-1].replace('""', "")
        return '"' + name.replace('"', '""') + '"' if looks_wrapped else name

    found = read.nodes("id→name\n" + "".join(f"A:1→{written(name)}\n" for name in names) + ragged)
    assert found["name"][: len(names)] == [name or None for name in names]


@seeded
@given(st.text("a1 \"\t\t\n\n\r,|[]'{#ǂ\x1f", max_size=120), st.sampled_from(["\t", ","]))
def test_any_text_is_read_or_refused_with_a_message(read, small_blocks, body, delimiter):
    content = delimiter.join(["id", "xref", "n:int[]"]) + "\n" + body
    try:
        found = read.nodes(content, malformed="reject")
    except DataError as error:
        assert "a_nodes.tsv" in str(error)
    else:
        assert all(item and item == item.strip() for items in found["xref"] for item in items or ())
