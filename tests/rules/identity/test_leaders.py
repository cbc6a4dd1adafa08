import pytest

from kgmerge_assets.model.errors import DataError, UsageError

SOURCES = {"main": {"nodes": "nodes.tsv"}, "ours": {"nodes": "ours.tsv"}}


def test_a_prefix_order_turns_the_links_toward_the_new_leader(folder):
    folder.sssom(m="A:1 B:1;B:1 C:1;A:1 D:1;A:2 D:2")
    built = folder.build(mappings="m.tsv", leaders={"prefixes": ["c", "B"]})
    assert [(*row[:3], row[-1]) for row in built.mappings] == [
        ("A:1", "C:1", "B:1", 2),
        ("B:1", "C:1", "C:1", 3),
        ("D:1", "C:1", "A:1", 4),
        ("D:2", "A:2", "A:2", 5),
    ]


def test_biolink_orders_prefixes_by_the_most_specific_category(folder):
    folder.write(nodes="id category;OMIM:1 biolink:NamedThing|biolink:Disease;OMIM:2 biolink:Gene;OMIM:3")
    folder.sssom(m=";".join(f"OMIM:{n} MONDO:{n};OMIM:{n} NCBIGene:{n}" for n in (1, 2, 3)))
    built = folder.build(mappings="m.tsv", leaders={"biolink": True})
    assert set(built.pairs.values()) == {"MONDO:1", "NCBIGene:2", "OMIM:3"}


def test_a_core_id_leads_whatever_the_direction_or_prefix_order(folder):
    folder.write(ours="id;EC:1")
    folder.sssom(m="A:1 ec:1;A:1 B:1")
    settings = {"sources": SOURCES, "mappings": "m.tsv", "core": "ours", "leaders": {"prefixes": "B"}}
    assert folder.build(**settings).pairs == {"A:1": "EC:1", "B:1": "EC:1"}
    folder.write(nodes="id;A:1;A:2")
    assert folder.build(**settings).reused
    folder.write(ours="id;EC:2")
    assert folder.build(**settings).pairs == {"A:1": "B:1", "EC:1": "B:1"}


@pytest.mark.parametrize("above", ["", ";R:1 A:1"])
def test_two_core_ids_in_a_group_name_the_mappings_between_them(folder, above):
    folder.write(ours="id;EC:1;EC:2")
    folder.sssom(m=f"A:1 EC:1;A:1 X:1;A:1 B:1;B:1 EC:2{above}")
    with pytest.raises(DataError) as raised:
        folder.build(sources=SOURCES, mappings="m.tsv", core="ours")
    assert str(raised.value).splitlines()[:-1] == [
        "The core ids EC:1 (of ours) and EC:2 (of ours) are joined by:",
        "  m.tsv, line 2: EC:1 -> A:1",
        "  m.tsv, line 4: B:1 -> A:1",
        "  m.tsv, line 5: EC:2 -> B:1",
    ]


def test_core_must_name_sources(folder):
    with pytest.raises(UsageError, match="Did you mean 'main'"):
        folder.build(core="mian")
