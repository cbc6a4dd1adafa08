"""Every step of the tutorial, with its URLs pointed at small made-up files on loopback, and of the README's."""

import re
import runpy
import shlex
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from building import kgmerge, write_files
from manual_pages import examples, transcript

HOST = r"https?://[^/\s]+/"
TERMS = {
    "HP:0000478": "name: Abnormality of the eye",
    "HP:0001083": "name: Ectopia lentis\nis_a: HP:0000478",
    "HP:0000545": "name: Myopia\nis_a: HP:0000478",
    "HP:0001519": "name: Disproportionate tall stature",
    "HP:0000006": "name: Autosomal dominant inheritance",
}
DISEASES = {
    "MONDO:0007947": "Marfan syndrome",
    "MONDO:1": "Leber congenital amaurosis 6",
    "MONDO:2": "severe early-childhood-onset retinal dystrophy",
    "MONDO:3": "retinitis pigmentosa",
}
# The disease, the qualifier, the phenotype and the aspect. Marfan syndrome leads only if negations are counted.
ANNOTATIONS = [
    ("ORPHA:558", "", "HP:0001519", "P"),
    *(("OMIM:154700", "NOT", term, "P") for term in ("HP:0000478", "HP:0001083", "HP:0000545")),
    ("OMIM:154700", "", "HP:0000006", "I"),
    *(("OMIM:1", "", term, "P") for term in ("HP:0000478", "HP:0001083", "HP:0000545")),
    *(("OMIM:2", "", term, "P") for term in ("HP:0001083", "HP:0000545")),
    ("ORPHA:3", "", "HP:0000545", "P"),
]
MONDO = "monarch-initiative/mondo/releases/latest/download/mondo"
SSSOM = "# license: CC0-1.0\nsubject_id→predicate_id→object_id\n"
FILES = {
    "obo/hp.obo": "format-version: 1.2\nontology: hp\n"
    + "".join(f"\n[Term]\nid: {term}\n{text}\n" for term, text in TERMS.items()),
    f"{MONDO}_nodes.tsv": "id→category→name\n"
    + "".join(f"{disease}→biolink:Disease→{name}\n" for disease, name in DISEASES.items()),
    f"{MONDO}_edges.tsv": "subject→predicate→object\nMONDO:1→biolink:subclass_of→MONDO:3\n",
    "obo/hp/hpoa/phenotype.hpoa": "#version: 2025-01-16\n"
    "database_id→disease_name→qualifier→hpo_id→reference→evidence→onset→frequency→sex→modifier→aspect→biocuration\n"
    + "".join(
        f"{disease}→A disease→{qualifier}→{term}→PMID:1;PMID:2→PCS→→1/2→→→{aspect}→HPO:someone[2025-01-01]\n"
        for disease, qualifier, term, aspect in ANNOTATIONS
    ),
    "obo/mondo/mappings/mondo_exactmatch_omim.sssom.tsv": SSSOM + "MONDO:0007947→skos:exactMatch→OMIM:154700\n"
    "MONDO:1→skos:exactMatch→OMIM:1\nMONDO:2→skos:exactMatch→OMIM:2\n",
    "obo/mondo/mappings/mondo_exactmatch_orphanet.sssom.tsv": SSSOM + "MONDO:0007947→skos:exactMatch→Orphanet:558\n"
    "MONDO:3→skos:exactMatch→Orphanet:3\n",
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


def wording(lines):
    """The lines without their figures, hosts and alignment, which depend on the data."""
    return [" ".join(re.sub(r"\d[\d,]*", "0", re.sub(HOST, "", line)).split()) for line in lines]


def assert_shown(shown, printed):
    pattern = "".join(r"(?:.*\n)*" if line == "..." else f"{re.escape(line)}\n" for line in wording(shown))
    assert re.fullmatch(pattern, "".join(f"{line}\n" for line in wording(printed.splitlines()))), printed


def test_each_step_prints_what_the_page_shows(tmp_path, served, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    project, script_output = Path("kgmerge.yaml"), None
    for example in examples("docs/tutorial.md"):
        if example.language == "python":
            Path("eye.py").write_text(example.text)
        elif example.language == "yaml" and "sources:" in example.text:
            assert project.read_text().split("\n", 1)[1] == example.text
            project.write_text(re.sub(HOST, served, project.read_text()))
        elif example.language == "yaml":
            project.write_text(project.read_text() + example.text)
        for command, shown in transcript(example):
            program, *arguments = shlex.split(command)
            if program == "cd":
                monkeypatch.chdir(*arguments)
            elif program == "python":
                runpy.run_path(*arguments)
                assert_shown(shown, script_output := capsys.readouterr().out)
            else:
                result = kgmerge(*arguments)
                assert (program, result.exit_code) == ("kgmerge", 0), result.output
                assert_shown(shown, result.stdout)
    assert [line.split()[0] for line in script_output.splitlines()] == ["3", "2", "1"]


def test_the_readme_leads_from_lab_tables_to_a_release(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = list(examples("README.md"))
    files = [block.text for block in blocks if block.language in ("csv", "yaml")]
    write_files(tmp_path, dict(zip(("genes.csv", "diseases.csv", "findings.csv", "kgmerge.yaml"), files, strict=True)))
    steps = [step for block in blocks for step in transcript(block)]
    assert len(steps) == 2
    for command, shown in steps:
        assert_shown(shown, kgmerge(*shlex.split(command)[1:]).stdout)
