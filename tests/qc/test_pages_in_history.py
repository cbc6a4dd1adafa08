"""A page tells the truth about its place in the history: what it is compared with, and whether it still holds."""

import json
import re
import shutil

import pytest
from building import kgmerge, write_files, write_project

NODES = "id→category\nX:1→biolink:Gene\nX:2→biolink:Gene\n"
EDGE = "subject→predicate→object\nX:1→biolink:related_to→X:2\n"
SECOND_EDGE = "X:2→biolink:affects→X:1\n"
BLOCKING = {"least_counts": {"sources": {"a": {"edges": 99}}}}


def build(folder, *options, edges=EDGE, source_license="MIT", **settings):
    source = {"nodes": "n.tsv", "edges": "e.tsv", "license": source_license}
    write_project(folder, {"n.tsv": NODES, "e.tsv": edges}, sources={"a": source}, **settings)
    return kgmerge("build", folder, *options)


def report_in(folder):
    """The JSON, and the words of the page's section on changes."""
    section = (folder / "qc_report.html").read_text().split('<h2 id="changes">')[1].split("<h2")[0]
    return json.loads((folder / "qc_report.json").read_bytes()), " ".join(re.sub("<.*?>", " ", section).split())


def printed_diff(folder):
    return {"metadata": []} | json.loads(kgmerge("diff", folder, "--json").output)


def test_a_release_with_the_same_rows_shows_what_diff_prints(tmp_path):
    release = tmp_path / "build/release"
    build(tmp_path, "--version", "one", edges=EDGE + SECOND_EDGE)
    build(tmp_path, "--version", "two")
    assert "Compared with version one" in report_in(release)[1]

    assert "a            license  MIT" in build(tmp_path, "--no-publish", source_license="CC0-1.0").output
    build(tmp_path, source_license="CC0-1.0")
    build(tmp_path, "--version", "three", source_license="CC0-1.0")
    data, words = report_in(release)
    assert data["previous"]["changes"] == printed_diff(tmp_path)
    assert "Compared with version two" in words and "Edges: 0 added, 0 removed" in words
    assert "a license MIT CC0-1.0" in words

    shutil.rmtree(tmp_path / "build/.kgmerge")
    result = build(tmp_path, "--version", "four", source_license="CC0-1.0", exports={"formats": ["jsonl"]})
    data, words = report_in(release)
    assert data["previous"]["changes"] == printed_diff(tmp_path)
    assert "Compared with version three" in words and "MIT" not in words
    assert "That is since version one" in result.output, "the drop gate warns until the graph changes"


def test_an_edition_does_not_name_the_licence_of_a_source_that_it_now_leaves_out(tmp_path):
    files = {"n.tsv": NODES, "e.tsv": EDGE, "p.tsv": "id\nP:1\n"}
    sources = {"a": {"nodes": "n.tsv", "edges": "e.tsv"}, "p": {"nodes": "p.tsv", "license": "Secret-1.0"}}
    for excluded in ([], ["p"]):
        write_project(tmp_path, files, sources=sources, editions={"open": {"exclude_sources": excluded}})
        assert kgmerge("build", tmp_path).exit_code == 0
    assert "Secret" not in str(report_in(tmp_path / "build/release/editions/open"))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("gates:", "gtes:"), ("gates:", "gates: [\n"), ("output:", "outptu:"), ("name: g", "schedule: {cron: often}")],
)
def test_the_pages_of_earlier_builds_go_when_a_typo_stops_one(tmp_path, right, wrong):
    assert build(tmp_path, "--no-publish", gates=BLOCKING, output="out").exit_code == 1
    pages = [tmp_path / "out/blocked_qc_report.html", tmp_path / "out/preview"]
    assert all(page.exists() for page in pages)
    write_files(tmp_path, {"kgmerge.yaml": (tmp_path / "kgmerge.yaml").read_text().replace(right, wrong)})
    assert kgmerge("build", tmp_path).exit_code == 2
    assert not any(page.exists() for page in pages)


def test_a_typo_in_another_project_leaves_the_pages_of_this_one(tmp_path):
    build(tmp_path)
    build(tmp_path, gates=BLOCKING)
    write_files(tmp_path, {"other.yaml": "sorces: {}\n"})
    assert kgmerge("build", tmp_path / "other.yaml").exit_code == 2
    assert (tmp_path / "build/blocked_qc_report.html").exists()


@pytest.mark.parametrize("failure", [{"gates": BLOCKING}, {"edges": "no→such→columns\n1→2→3\n"}])
def test_a_preview_says_that_it_is_one_and_goes_when_a_build_fails(tmp_path, failure):
    assert build(tmp_path, "--no-publish").exit_code == 0
    assert "Preview: this build was not published" in (tmp_path / "build/preview/qc_report.html").read_text()
    assert build(tmp_path, **failure).exit_code == 1 and not (tmp_path / "build/preview").exists()


def test_a_blocked_preview_prints_its_diff(tmp_path):
    build(tmp_path, edges=EDGE + SECOND_EDGE)
    assert "Preview" not in (tmp_path / "build/release/qc_report.html").read_text()
    result = build(tmp_path, "--no-publish", gates={"drop": {"severity": "block"}})
    assert result.exit_code == 1 and re.search(r"edges +2 +1 +0 +1 +0", result.output)
    assert "gone from the source" in result.output and "A blocking check failed" in result.output
    assert "before" not in build(tmp_path, "--no-publish", edges="no→such→columns\n1→2→3\n").output
