import pytest
from building import write_project

EDGES = "subject→predicate→object\n"
FILES = {
    "a_nodes.tsv": "id→name\nA:1→one\nA:2→two\nA:3→three\n",
    "b_edges.tsv": EDGES + "B:1→biolink:affects→A:2\nA:1→biolink:affects→Z:1\n",
    "c_edges.tsv": EDGES + "A:2→biolink:causes→A:3\n",
    "m.sssom.tsv": "subject_id→object_id\nA:1→B:1\n",
}


@pytest.fixture
def project(tmp_path):
    """Three discovered sources: `a` has the nodes, `b` needs the mapping, and `c` does not."""
    return write_project(tmp_path / "project", FILES)


@pytest.fixture
def edit(project):
    def replace(name, old, new):
        text = (project / name).read_text()
        assert old in text
        (project / name).write_text(text.replace(old, new))

    return replace
