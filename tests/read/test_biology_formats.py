"""GAF, GPAD, GPI, MITAB, STRING and GMT files, laid out as their publishers do. The rows are made up."""

import gzip

import pytest

from kgmerge_assets.model.errors import DataError

GAF = 'DB→G1→g1→NOT|enables→GO:0000901→PMID:1→IDA→→F→"odd" 5\' name→a|b→protein→taxon:9→20240101→Lab→→\n'
MITAB = (
    'entrez gene/locuslink:901→uniprotkb:P2→-→-→-→-→psi-mi:"MI:0018"(two hybrid)→"Doe J (1997)"→pubmed:1→taxid:9→'
    'taxid:9→psi-mi:"MI:0915"(physical association)→-→lab:1→-\n'
)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.gaf", f"!gaf-version: 2.2\n!\n!by→us\n{GAF}", {"go_id": "GO:0000901", "db_object_name": '"odd" 5\' name'}),
        ("gene_association.lab", f"! notes\n\n!gaf-version: 2.1\n{GAF}", {"db": "DB", "assigned_by": "Lab"}),
        ("a.gaf", GAF, {"qualifier": "NOT|enables", "gene_product_form_id": None}),
        (
            "a.gpa",
            "!gpa-version: 1.1\nDB→G1→enables→GO:1→PMID:1→ECO:1→→→20240101→Lab→→a=b\n",
            {"db_object_id": "G1", "go_id": "GO:1", "assigned_by": "Lab", "annotation_properties": "a=b"},
        ),
        (
            "a.txt",
            "!gpad-version: 2.0\nDB:G1→NOT→RO:1→GO:1→PMID:1→ECO:1→→→2024-01-01→Lab→→\n",
            {"db_object_id": "DB:G1", "negation": "NOT", "relation": "RO:1", "date": "2024-01-01"},
        ),
        (
            "a.gpi",
            "!gpi-version: 1.2\nDB→G1→g1→gene one→→gene→taxon:9→→X:1→\n",
            {"db_object_symbol": "g1", "taxon": "taxon:9", "db_xref": "X:1"},
        ),
        (
            "a.gpi",
            "!gpi-version: 2.0\nDB:G1→g1→gene one→→SO:1→NCBITaxon:9→→→→X:1→\n",
            {"db_object_symbol": "g1", "taxon": "NCBITaxon:9", "db_xref": "X:1"},
        ),
        ("a.txt", MITAB, {"id_b": "uniprotkb:P2", "first_authors": "Doe J (1997)", "confidence": "-"}),
        ("a.mitab", "#ID(s) interactor A→ID(s) interactor B\nx→y\n", {"ID(s) interactor B": "y"}),
        ("links.txt", "protein1 protein2 combined_score\n9.P1 9.P2 490\n", {"protein2": "9.P2"}),
        ("aliases.txt", "#string_protein_id→alias→source\n9.P1→ABC→Ensembl\n", {"alias": "ABC"}),
        ("a.gmt", "SET_1→→A→B→\n", {"gene_set": "SET_1", "description": None, "genes": ["A", "B"]}),
    ],
)
@pytest.mark.parametrize("packed", [False, True], ids=["plain", "gzip-with-bom-and-crlf"])
def test_a_published_file_needs_no_setting(read, name, text, expected, packed):
    content = gzip.compress(text.replace("→", "\t").replace("\n", "\r\n").encode("utf-8-sig")) if packed else text
    [row] = read.table(content, name + ".gz" * packed)
    assert {column: row[column] for column in expected} == expected


def test_comments_between_annotations_are_set_aside(read, small_blocks):
    rows = read.table(f"!gaf-version: 2.2\n{GAF}!from another group\n!gaf-version: 2.2\n{GAF}", "a.gaf")
    assert [row.get("_reason") or row["db"] for row in rows] == ["DB", "a comment", "a comment", "DB"]


def test_an_unknown_version_asks_for_the_columns(read):
    text = "!gpi-version: 3.0\nDB:G1→g1\n"
    with pytest.raises(DataError, match=r"a\.gpi is a GPI file, but its version, 3\.0, is not known.*`columns`"):
        read.table(text, "a.gpi")
    assert read.table(text, "a.gpi", columns=["id", "name"]) == [{"id": "DB:G1", "name": "g1"}]


def test_gene_sets_have_any_number_of_genes(read):
    text = "S:1→first→G:1\n\nS:2→second→G:1→G:2→G:3\n"
    sets = read.nodes(text, "a.gmt", columns=["id", "name", "members"])
    assert (sets["_row"], sets["members"]) == ([1, 3], [["G:1"], ["G:1", "G:2", "G:3"]])
    with pytest.raises(DataError, match="line 4: the line has no tab"):
        read.table(text + "S:3 third G:1\n", "a.gmt")


def test_a_row_of_prefixed_values_does_not_displace_a_header_that_starts_with_a_hash(read):
    rows = 'gene/locus:1→mi:"MI:1"(two hybrid)\ngene/locus:2→mi:"MI:4"(affinity)\n'
    assert [row["method"] for row in read.table(f"#gene→method\n{rows}", "t.txt")][1:] == ['mi:"MI:4"(affinity)']


def test_another_file_with_spaces_between_cells_is_told_the_setting(read):
    text = "subject predicate object\nA:1 biolink:affects A:2\n"
    with pytest.raises(DataError, match='set `delimiter: " "`'):
        read.edges(text)
    assert read.edges(text, delimiter=" ")["object"] == ["A:2"]
