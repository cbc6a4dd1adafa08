import gzip
import zipfile

import pytest

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.sssom import companions

HEADER = "subject_id→predicate_id→object_id"
IRIS = f"{HEADER}\nhttp://a.org/x_1→http://www.w3.org/2004/02/skos/core#exactMatch→http://a.org/2\n"
CURIE_MAP = "curie_map:\n  A: http://a.org/\n  NO: http://a.org/x_\n"


def ids(rows):
    return [(row["subject_id"], row["predicate_id"], row["object_id"]) for row in rows]


@pytest.mark.parametrize("around", ["#{}\n", "# {}→→\r\n", '"#{}"→→\n'])
def test_iris_are_contracted_by_the_longest_stem_of_the_files_own_map(read, around):
    found, rows = read.mappings("\ufeff" + "".join(map(around.format, CURIE_MAP.splitlines())) + IRIS)
    assert ids(rows) == [("NO:1", "skos:exactMatch", "A:2")]
    assert found.curie_map == {"A": "http://a.org/", "NO": "http://a.org/x_"}


def test_metadata_that_is_no_yaml_still_gives_its_prefixes(read):
    found, _ = read.mappings("#note: a: [b\n#curie_map:\n#  A: 'http://a.org/'\n#license: x\n" + IRIS)
    assert found.curie_map == {"A": "http://a.org/"}


@pytest.mark.parametrize(
    "metadata",
    [
        "# made by hand\n#curie_map:\n#  A: http://a.org/\n# do not edit: ever!\n#license: CC0: 1.0",
        "#Note: draft\n# curie_map:\n#\n#   A: http://a.org/\n#   license: http://l.org/\n# license: 'CC0: 1.0'",
        "#curie_map: {\n#  A: 'http://a.org/'\n#}\n#comment: |\n#  curie_map: none\n#license: >-\n#  CC0: 1.0",
        "#curie_map:\n#→A:→http://a.org/\n#other: " + "[" * 5000 + "\n#license: 'CC0: 1.0'",
    ],
    ids=["comments", "indented", "flow", "tabs and brackets"],
)
def test_faults_in_other_keys_of_the_metadata_do_not_matter(read, metadata):
    found, rows = read.mappings(f"{metadata}\n{IRIS}")
    assert (rows[0]["object_id"], found.stated.license) == ("A:2", "CC0: 1.0")


def test_metadata_may_lie_beside_the_file_or_in_its_archive(read):
    path = read.file(gzip.compress(IRIS.replace("→", "\t").encode()), "m.sssom.tsv.gz").path
    assert companions(path) == []
    path.with_name("m.sssom.yml").write_text(CURIE_MAP)
    assert companions(path) == [path.with_name("m.sssom.yml")]
    with zipfile.ZipFile(read.folder() / "all.zip", "w") as archive:
        for each in path.parent.iterdir():
            archive.write(each, each.name)
    for each in (path, type(path)(archive.filename)):
        assert read.mappings(each)[1][0]["object_id"] == "A:2"


def test_quotes_hold_tabs_and_lines_but_stray_ones_swallow_no_rows(read):
    rows = '"A:1"→"a→b\nc"→B:1\nA:2→"open #4→B:2\nA:3→shut"→ B:3 \nA:4→→\n'
    found, rows = read.mappings("subject_id→subject_label→object_id\n" + rows)
    assert ids(rows) == [("A:1", None, "B:1"), ("A:2", None, "B:2"), ("A:3", None, "B:3"), ("A:4", None, None)]
    assert not found.has_predicates


def test_confidence_negation_and_literals_are_typed(read):
    _, rows = read.mappings(f"{HEADER}→confidence→predicate_modifier→object_type\nA→p→B→.95→Not\nA→p→→→→rdfs literal\n")
    assert [(row["confidence"], row["negated"], row["literal"]) for row in rows] == [
        (0.95, True, False),
        (None, False, True),
    ]


def test_a_literal_set_may_lack_an_id_column(read):
    _, rows = read.mappings("#subject_type: rdfs literal\nsubject_label→object_id\nalice→B:1\n")
    assert [(row["subject_id"], row["literal"]) for row in rows] == [(None, True)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("from→to\nA:1→B:1\n", "subject_id and object_id"),
        ("subject_id→x\nA:1→B:1\n", "subject_id and object_id"),
        *((f"{HEADER}→confidence\nA→p→B→{cell}\n", "line 2: 'confidence'") for cell in ("95", "-1", "0,5", "NaN")),
        (f"#x: y\n#curie_map:\n#  A: b: c\n{IRIS}", "line 2: `curie_map` cannot be read"),
        (f"#curie_map:\n#  A:http://a.org/\n{IRIS}", "Put a space"),
        pytest.param(f"#curie_map: {'[' * 5000}\n{IRIS}", "nested over 100", id="brackets"),
        (f"#mapping_set_confidence: high\n{IRIS}", "mapping_set_confidence is 'high'"),
        (f"{HEADER}→reviewer_agreement\nA→p→B→no\n", "line 2: 'reviewer_agreement'"),
        (f"{HEADER}→predicate_modifier\nA→p→B→never\n", "line 2: 'predicate_modifier'"),
    ],
)
def test_what_is_no_mapping_fails_with_its_cause(read, content, message):
    with pytest.raises(DataError, match=f"m.sssom.tsv.*{message}"):
        read.mappings(content)
