"""The manual's worked release, with its URLs pointed at small files on a server on loopback."""

import gzip
import json
import os
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from building import REPOSITORY, kgmerge, query_database, rebuild, write_files

PAGE = (REPOSITORY / "docs" / "worked-release.md").read_text()
OBO = "http://purl.obolibrary.org/obo/"
TERMS = {
    "HP:0000118": "name: Phenotypic abnormality",
    "HP:0000478": "name: Abnormality of the eye\nis_a: HP:0000118",
    "HP:0001083": "name: Ectopia lentis\nis_a: HP:0000478",
    "HP:0000545": "name: Myopia\nis_a: HP:0000478",
    "HP:0009999": "name: obsolete Short sight\nis_obsolete: true\nreplaced_by: HP:0000545",
}
MONDO = {
    "nodes": [
        {"id": f"{OBO}MONDO_0000001", "lbl": "disease", "type": "CLASS"},
        {"id": f"{OBO}MONDO_0007947", "lbl": "Marfan syndrome", "type": "CLASS"},
    ],
    "edges": [{"sub": f"{OBO}MONDO_0007947", "pred": "is_a", "obj": f"{OBO}MONDO_0000001"}],
}
ANNOTATIONS = """subject→predicate→object→negated→onset_qualifier
OMIM:154700→biolink:has_phenotype→HP:0001083→false→
ORPHA:558→biolink:has_phenotype→HP:0009999→→HP:0000118
OMIM:154700→biolink:has_phenotype→HP:0000478→true→
""".replace("→", "\t")
FILES = {
    "obo/hp.obo": "format-version: 1.2\nontology: hp\n"
    + "".join(f"\n[Term]\nid: {key}\n{text}\n" for key, text in TERMS.items()),
    "obo/mondo.json": json.dumps({"graphs": [MONDO]}),
    "obo/mondo/mappings/mondo.sssom.tsv": "subject_id→predicate_id→object_id\n"
    "MONDO:0007947→skos:exactMatch→OMIM:154700\nMONDO:0007947→skos:exactMatch→Orphanet:558\n",
    "ingests/hgnc_nodes.tsv": "id→category→name\nHGNC:3603→biolink:Gene→FBN1\n",
    "ingests/hpoa_edges.tsv.gz": gzip.compress(ANNOTATIONS.encode()),
    "ingests/omim_edges.tsv": "subject→predicate→object\nHGNC:3603→biolink:causes→OMIM:154700\n",
}


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write_files(tmp_path / "site", FILES)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietFiles, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_worked_release_goes_from_urls_to_a_database_that_answers_its_queries(tmp_path, served):
    [project] = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    write_files(folder := tmp_path / "project", {"kgmerge.yaml": re.sub(r"https?://[^/]+/", served, project)})
    done = kgmerge("build", folder)
    assert done.exit_code == 0, done.output
    release = folder / "build" / "release"
    named = re.findall(r"`([^`]+)`", PAGE.split("`build/release/` now holds")[1].split("\n\n")[0])
    assert len(named) == 5 and [name for name in named if not (release / name).exists()] == []
    search, similarity = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)
    for database, genes in ((release / "phenotypes.duckdb", 2), (release / "editions/open/open.duckdb", 0)):
        assert query_database(database, search) == [
            ("Marfan syndrome", "Ectopia lentis"),
            ("Marfan syndrome", "Myopia"),
        ]
        assert query_database(database, similarity) == [("HP:0000478", 1.0)]
        assert len(query_database(database, "from genes_per_disease")) == genes

    more = ANNOTATIONS + "OMIM:154700\tbiolink:has_phenotype\tHP:0000118\t\t\n"
    write_files(tmp_path / "site", {"ingests/hpoa_edges.tsv.gz": gzip.compress(more.encode())})
    later = (changed := tmp_path / "site/ingests/hpoa_edges.tsv.gz").stat().st_mtime + 10
    os.utime(changed, (later, later))
    remade = {stage for stage, _ in rebuild(folder).rebuilt}
    assert "closure_size" in remade and "closure" not in remade
