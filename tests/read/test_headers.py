"""No data row is taken for the header, no header for a title, and no comment or second header for data."""

import pytest
from pydantic import ValidationError

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import chunks
from kgmerge_assets.settings.source_settings import ReadOptions


@pytest.mark.parametrize(
    ("content", "first_column"),
    [
        ("#,gene symbol,score\n1,TP53,0.5\n2,BRCA1,0.7\n", ["#", "1", "2"]),
        ("#,gene symbol,level\n1,TP53,high\n2,BRCA1,3\n3,EGFR,4\n", ["#", "1", "2", "3"]),
        ("#gene name,tissue type\nalpha,liver\nbeta,brain\n", ["#gene name", "alpha", "beta"]),
        ("#gene,,note\n\nTP53,1,x\nBRCA1,2,y\n", ["#gene", "TP53", "BRCA1"]),
        ("#gene,score\n# TP53,1\nBRCA1,2\n", ["#gene", None, "BRCA1"]),
        ("gene,,,note\nTP53,high,liver,x\nBRCA1,3,brain,y\nEGFR,4,lung,z\n", ["gene", "TP53", "BRCA1", "EGFR"]),
        ("gene,,note\n\nalpha,high,x\nbeta,low,y\n", ["gene", "alpha", "beta"]),
        ("gene,,\nTP53,1,2\nBRCA1,3,4\n", ["gene", "TP53", "BRCA1"]),
        ("Title\n\ntissue,2020,2021\nliver,3,4\n", ["tissue", "liver"]),
        ("gene,0,6,12\nTP53,1.5,2,3\n", ["gene", "TP53"]),
        ("gene,HP:1,HP:2\nTP53,1,0\n", ["gene", "TP53"]),
        ("disease,ICD10\ndiabetes,E11\nasthma,J45\n", ["disease", "diabetes", "asthma"]),
        ("tissue,2024-03-01\nliver,3\n", ["tissue", "liver"]),
        ("note,gene,level\nx,T:1,1\na;T:2,1\nb;c,T:3,1\n", ["note", "x", "a;T:2", "b;c"]),
        ("0,1\n5,6\n", ["0", "5"]),
        ("Curated genes, March 2024\ngene,level\nTP53,1\n", ["gene", "TP53"]),
        ("Date:,today\n\ngene,level\nTP53,1\n", ["gene", "TP53"]),
        ("Exported:,1 March\ngene,level\nTP53,1\nEGFR,2\n", ["gene", "TP53", "EGFR"]),
        ("Date:,today\nBy:,Ann\ngene,level,hit\nTP53,1,yes\n", ["gene", "TP53"]),
        ("Gene:,level\nTP53,1\nEGFR,2\n", ["Gene:", "TP53", "EGFR"]),
        ("gene,level\nTP53,high\nEGFR,2\nKRAS,3\n", ["gene", "TP53", "EGFR", "KRAS"]),
        ("The genes that we use\n\ngene\nalpha\nbeta\n", ["gene", "alpha", "beta"]),
        (
            "colour,n\n#FF0000,1\n#1,2\n#tag,3\n# of rows,4\n#N/A,5\n",
            ["colour", "#FF0000", "#1", "#tag", "# of rows", "#N/A"],
        ),
    ],
)
def test_a_table_keeps_its_header_and_every_row(read, content, first_column):
    rows = read.table(content)
    name = next(iter(rows[0]))
    assert [name, *(row[name] for row in rows)] == first_column


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("TP53,0.5\nBRCA1,0.7\n", "line 1: this row looks like data.*`columns`"),
        ("TP53,liver\nBRCA1,brain\n", "line 1: this row looks like data"),
        ("alpha,NA,0.5\nbeta,1,0.7\ngamma,2,0.1\n", "line 1: this row looks like data"),
        ("alpha,2020\nbeta,2021\n", "line 1: this row looks like data"),
        ("Alpha,2024-03-01\nbeta,2024-03-02\n", "line 1: this row looks like data"),
        ("a,Gene\nb,Gene\nc,Gene\n", "line 1: this row looks like data"),
        ("Our list of genes\n\nG:1,a\nG:2,b\n", "line 3: this row looks like data"),
        ("gene,,\nalpha,high,liver\nbeta,low,brain\n", "line 1: this row may be a title or the header"),
        ("name\nSmith, John\nDoe, Jane\nRoe, Ann\n", "line 1: this row may be a title or the header"),
        ("gene,note\nalpha,x\n\na,b,c\n1,2,3\n", "line 1: this row may be a title or the header"),
        ("Date:,today\nname,tissue\nalpha,liver\n", "line 1: this row may be a title or the header"),
        ("Our screen,March\ngene,level\nTP53,1\nEGFR,2\n", "line 1: this row and the next both look like a header"),
        ("Who,,Values,\na,b,c,d\nx,y,1,2\n", "line 1: this row and the next both look like a header"),
        ("Who,,Values\ngene,name,level\nTP53,a,1\n", "line 1: this row and the next both look like a header"),
        ("gene,level\nTP53,1\nlevel,gene\n2,BRCA1\n", "line 3: this is a second header"),
        ('gene,level\rTP53,"a\nb"\r', "one kind of line end"),
        ("#\n" * 20_000 + "a,b\n1,2\n", "no header in its first 20,000 lines"),
    ],
    ids=lambda each: each[:30],
)
def test_a_table_that_is_ambiguous_says_why(read, content, message):
    with pytest.raises(DataError, match=message):
        read.table(content)


def test_header_row_settles_what_is_ambiguous(read):
    content = "Who,,Values,\na,b,c,d\nx,y,1,2\n"
    assert read.table(content, header_row=2) == [{"a": "x", "b": "y", "c": "1", "d": "2"}]
    assert read.table(content, header_row=2, columns=list("pqrs")) == [{"p": "x", "q": "y", "r": "1", "s": "2"}]
    with pytest.raises(DataError, match="`header_row` is 9"):
        read.table(content, header_row=9)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('G:1,"alpha","id"\n', "line 1: this row looks like data"),
        ("alpha,a,id\nbeta,b,id\ngamma,c,id\n", "line 1: this row looks like data"),
        ("A:1→a\n\nid→name\nA:2→b\n", "line 1: this row looks like data, but lies above the header"),
        ("A:1\nid→name\nA:2→b\n", "line 1: this row looks like data, but lies above the header"),
        *(
            (f"id→name→category\nA:1→a→biolink:Gene\n{second}\nA:2→b\n", "line 3: this is a second header")
            for second in (
                *("id→category→name", "name→id", "id→symbol", "symbol→ID", "id,name", "\ufeffid→name"),
                "id→name→category→xref",
            )
        ),
        ("#id→name\nA:1→a\n#name→id\nb→A:2\n", "line 3: this is a second header"),
        ("id→name\nA:1→'a'\nA:2→'b'\n", "single quotes. Set `quote"),
        ("id\tname\nA:1\ta\n".encode("utf-16-le"), "`encoding`"),
        ("\ufeffid\tname\nA:1\ta\n".encode() + b"A:2\t\xe9\n", "line 3: the byte 0xE9"),
    ],
)
def test_a_graph_file_that_is_ambiguous_says_why(read, content, message):
    with pytest.raises(DataError, match=message):
        read.nodes(content, malformed="reject")


def test_a_mapping_file_with_a_second_header_is_not_read_backwards(read):
    with pytest.raises(DataError, match="line 3: this is a second header"):
        read.mappings("subject_id→object_id\nA:1→B:1\nobject_id→subject_id\nB:2→A:2\n")


@pytest.mark.parametrize("first", ["id", "relation", "name", ""])
@pytest.mark.parametrize("comment", ["# e2", "#e2", " ##e2", "#"])
def test_a_commented_out_row_never_takes_effect(read, first, comment):
    content = f'{first},subject,predicate,object\ne1,A:1,p,B:1\n{comment},A:1,p,B:2\n# a, b, c, d, "e\n'
    found = read.edges(content, "e.csv")
    assert found["object"] == ["B:1"]
    assert [(row["_row"], row["reason"]) for row in found.rejected] == [(3, "a comment"), (4, "a comment")]


def test_a_commented_out_mapping_never_applies(read):
    _, rows = read.mappings("predicate_id→subject_id→object_id\n#skos:exactMatch→A:1→B:1\nskos:exactMatch→A:2→B:2\n")
    assert [row["subject_id"] for row in rows] == [None, "A:2"]


def test_a_hash_may_start_a_value(read):
    assert read.nodes("name→id\n#1 protein→A:1\n#N/A→A:2\n")["name"] == ["#1 protein", "#N/A"]
    assert read.nodes("name→id\n# a→A:1\n", comments=False)["name"] == ["# a"]


def test_a_table_sets_aside_its_comments_and_repeated_headers(read):
    rows = read.table("gene,level\nTP53,1\n# BRCA1,2\nGene,Level\nEGFR,3\n")
    assert [row["gene"] or row["_reason"] for row in rows] == ["TP53", "a comment", "repeats the header", "EGFR"]


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_columns_name_a_file_that_has_no_header(read, small_blocks, delimiter):
    content = f"'D:1'{delimiter}'Smith''s{delimiter} \"late\"\nform'\nD:2{delimiter}5' end\n" * 9
    found = read.nodes(content, "n.txt", columns=["id", "name"], quote="'")
    assert found["name"] == [f'Smith\'s{delimiter} "late"\nform', "5' end"] * 9
    assert read.nodes("", columns=["id"]).rows == []


@pytest.mark.parametrize(
    "wrong", [{"columns": []}, {"columns": {"node": "h.csv"}}, {"quote": "ab"}, {"quote": ","}, {"header_row": 0}]
)
def test_impossible_header_settings_are_refused(wrong):
    with pytest.raises(ValidationError):
        ReadOptions(**wrong)


def test_the_labels_show_what_separates_the_items_of_other_arrays(read, monkeypatch):
    header = ":ID,xref:string[],:LABEL\n"
    assert read.nodes(f"{header}A:1,X:1;X:2,Gene\nA:2,,Gene;Entity\n", "n.csv")["xref"] == [["X:1", "X:2"], None]
    assert read.nodes(f"{header}A:1,a;b|c,Gene|Entity\n", "n.csv")["xref"] == [["a;b", "c"]]
    monkeypatch.setattr(chunks, "BLOCK_BYTES", 64)
    with pytest.raises(DataError, match="Set `list_separator`"):
        read.nodes(header + "A:1,X:1;X:2,Gene\n" * 9 + "A:2,,Gene;Entity\n", "n.csv")
