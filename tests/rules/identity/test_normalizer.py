import json
import threading
from pathlib import Path

import pytest

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.project.project import load_project
from kgmerge_assets.rules.identity import reasons

RECORDED = Path(__file__).parents[4] / "shared" / "real" / "nodenorm"


@pytest.fixture
def build(folder, service):
    service.clique("M:1", "A:1", "B:1", "U:1", label="one")
    folder.write(nodes="id;A:1;A:2;plain", edges="subject predicate object;a:1 p B:1")
    return lambda **options: folder.build(mappings={"normalizer": {"url": service.url} | options})


def cache_files(folder):
    return list(folder.path.rglob("*.sqlite"))


def test_known_ids_are_mapped_and_labelled_and_unknown_ones_stay(build, service):
    built = build(batch_size=2, conflate=False)
    assert built.mappings == [(each, "M:1", "M:1", None, service.url, None) for each in ("A:1", "B:1")]
    assert built.labels == [("M:1", "one", "biolink:Disease\x1fbiolink:NamedThing")]
    assert {(body["conflate"], body["drug_chemical_conflate"]) for body in service.bodies} == {(False, False)}
    assert service.asked() == [["A:1", "A:2"], ["B:1"]]
    assert [(each.data_version, each.ids) for each in built.summary.services] == [("2025sep1", 3)]


def test_a_rebuild_asks_only_for_new_ids(build, folder, service):
    build()
    service.asked()
    assert build().reused
    folder.write(nodes="id;A:1;A:2;U:1")
    assert build().pairs["U:1"] == "M:1"
    assert service.asked() == [["U:1"]]


def test_other_flags_or_data_are_asked_about_anew_and_old_data_is_removed(build, folder, service):
    build()
    build(drug_chemical_conflate=True)
    assert len(cache_files(folder)) == 2
    service.status["babel_version"] = "2026jan1"
    service.clique("M:2", "A:1")
    assert build().pairs["A:1"] == "M:2"
    assert service.asked() == [["A:1", "A:2", "B:1"]] * 3
    assert len(cache_files(folder)) == 1


def test_a_passing_failure_is_retried(build, service):
    service.statuses = [503, 429, "cut"]
    assert build(retries=2).pairs == {"A:1": "M:1", "B:1": "M:1"}


def test_an_outage_fails_the_build_and_keeps_its_progress(build, service):
    service.statuses = [200, 503, 503]
    with pytest.raises(DataError, match="status 503"):
        build(batch_size=2, retries=1)
    service.asked()
    assert build().pairs == {"A:1": "M:1", "B:1": "M:1"}
    assert service.asked() == [["B:1"]]


def test_an_id_that_the_service_fails_on_is_found_and_can_be_skipped(build, service):
    service.fails_on = {"A:2"}
    with pytest.raises(DataError, match=r"status 500 for A:2\. .*`skip`"):
        build(retries=0)
    service.asked()
    assert build(skip="A:2").pairs == {"A:1": "M:1", "B:1": "M:1"}
    assert service.asked() == []


def test_a_service_that_fails_on_everything_is_not_asked_about_each_id(build, folder, service):
    ids = [f"A:{number}" for number in range(500)]
    folder.write(nodes=";".join(["id", *ids]))
    service.fails_on = set(ids)
    with pytest.raises(DataError, match="status 500"):
        build(retries=0)
    assert len(service.asked()) < 25


def test_a_service_without_a_status_has_an_unknown_version(build, service):
    service.status = None
    assert [each.data_version for each in build().summary.services] == ["unknown"]


def test_an_id_is_asked_about_under_the_prefixes_that_the_project_renames(folder, service):
    for number in "123":
        service.clique(f"M:{number}", f"OMIM:{number}")
    service.clique("M:4", "http://x.org/4")
    folder.write(nodes="id;OMIM:1;MIM:2;Z:3;http://x.org/4")
    folder.sssom(m="OMIM:3 Z:3")
    built = folder.build(
        mappings=["m.tsv", {"normalizer": service.url}], prefixes={"OMIM": "MIM", "http://x.org/": "X"}
    )
    assert built.pairs == {"MIM:1": "M:1", "MIM:2": "M:2", "MIM:3": "M:3", "Z:3": "M:3", "X:4": "M:4"}


def test_a_silent_service_fails_the_build(build, service):
    released = threading.Event()
    service.reply = lambda _: released.wait(5)
    with pytest.raises(DataError, match="asked for /get_normalized_nodes"):
        build(timeout=0.3, retries=0)
    released.set()


@pytest.mark.parametrize("reply", [{}, [], {"A:1": {"id": {"identifier": 5}}, "A:2": None, "B:1": None}])
def test_a_partial_or_odd_reply_is_not_taken_for_unknown_ids(build, service, reply):
    service.reply = lambda _: reply
    with pytest.raises(DataError, match="its reply"):
        build()


def test_data_that_changes_during_a_build_fails_it(build, service):
    def reply(body):
        service.status["babel_version"] = "next"
        return dict.fromkeys(body["curies"])

    service.reply = reply
    with pytest.raises(DataError, match="changed from 2025sep1 to next"):
        build()


def test_a_damaged_cache_is_filled_again(build, folder):
    build()
    cache_files(folder)[0].write_bytes(b"damaged" * 999)
    folder.write(nodes="id;A:1")
    assert build().pairs == {"A:1": "M:1", "B:1": "M:1"}


def test_credentials_appear_nowhere(build, folder, service):
    url = service.url.replace("//", "//me:hunter2@") + "?key=hunter2"
    service.statuses = [401]
    with pytest.raises(DataError) as raised:
        build(url=url)
    built, settings = build(url=url), load_project(folder.path).settings
    assert "hunter2" not in f"{raised.value} {built} {settings!r} {settings.model_dump_json()} {settings.model_dump()}"
    assert not [
        file for file in (folder.path / "build").rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()
    ]


def test_earlier_entries_win_and_their_targets_are_asked_about(build, folder, service):
    folder.sssom(m="X:1 A:1;U:1 A:2")
    built = folder.build(mappings=["m.tsv", {"normalizer": service.url}])
    assert built.pairs == {"A:1": "X:1", "A:2": "M:1", "U:1": "M:1", "B:1": "M:1"}
    assert [row[:3] for row in built.conflicts] == [("M:1", "A:1", reasons.MAPS_ELSEWHERE)]


def test_a_core_node_reaches_a_clique_through_an_id_that_it_lists(build, folder, service):
    folder.write(ours="id same_as;EC:1 U:1")
    built = folder.build(
        sources={"main": {"nodes": "nodes.tsv"}, "ours": {"nodes": "ours.tsv"}},
        mappings=[{"normalizer": service.url}, {"from_nodes": "same_as"}],
        core="ours",
    )
    assert built.pairs == dict.fromkeys(["A:1", "M:1", "U:1"], "EC:1")
    assert [row[:2] for row in built.labels] == [("EC:1", "one")]


@pytest.mark.skipif(not RECORDED.exists(), reason="needs the published data")
@pytest.mark.parametrize("name", ["defaults_with_unknown", "description", "taxa", "no_conflation", "both_conflations"])
def test_recorded_replies_are_understood(folder, service, name):
    service.status = json.loads((RECORDED / "status.json").read_text())
    service.known = json.loads((RECORDED / f"post_{name}.json").read_text())
    folder.write(nodes=";".join(["id", *service.known]))
    preferred = {each: node["id"]["identifier"] for each, node in service.known.items() if node}
    built = folder.build(mappings={"normalizer": service.url})
    assert built.pairs == {old: new for old, new in preferred.items() if old != new}
    assert [row[0] for row in built.labels] == sorted(preferred.values())
