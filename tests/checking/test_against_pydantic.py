"""The rules agree with Biolink's own classes. Skipped unless `biolink-model` is installed, in the shipped version."""

import json
from collections import Counter
from random import Random

import pytest
from building import kgmerge
from pydantic import ValidationError

from kgmerge_assets import biolink
from kgmerge_assets.model.slots import ALWAYS_TEXT

classes = pytest.importorskip("biolink_model.datamodel.pydanticmodel_v2")
pytestmark = pytest.mark.skipif(classes.version != biolink.VERSION, reason="another version of the model")

VALUES = ["X:1", "12", "1.5", "true", 7, 2.5, "2024-02-29", "2023-02-29", "HP:0000006", "increased", "activity"]
VALUES += ["manual_agent", "not_provided", "genetic_variant_form", "+", ["increased", "increased"], None]
COMPARED = {"enum_values", "wrong_types", "several_values", "required_slots", "missing_provenance"}
# The reader refuses a bad `negated`, and reads a number as text in `ALWAYS_TEXT`.
# Pydantic takes any text as a predicate.
NOT_PLANTED = {"negated", "qualified_predicate", *ALWAYS_TEXT}


def refused(model, row):
    try:
        model.model_validate(row)
    except ValidationError as error:
        return {problem["loc"][0] for problem in error.errors()}
    return set()


def planted(random, model, name):
    """A row of the class with one slot changed. A list slot gets a list, since KGX takes a bare value for one."""
    fields = {slot: str(field.annotation) for slot, field in model.model_fields.items()}
    plain = [slot for slot, kind in fields.items() if "pydanticmodel" not in kind.replace("Enum", "") or "Enum" in kind]
    typed = [slot for slot in plain if "str" not in fields[slot] or model.model_fields[slot].is_required()]
    choices = set(typed if random.random() < 0.7 else plain) - NOT_PLANTED
    slot = random.choice(sorted(slot for slot in choices if not biolink.SLOTS[slot].is_knowledge_source))
    value = random.choice(VALUES)
    is_bare = "list[" in fields[slot] and value is not None and not isinstance(value, list)
    return {"category": [name], slot: [value] if is_bare else value}


@pytest.mark.parametrize(("kind", "root"), [("nodes", biolink.ROOT_CATEGORY), ("edges", biolink.ROOT_ASSOCIATION)])
def test_the_same_slots_are_refused(tmp_path, kind, root):
    """The rows that Pydantic takes get no finding. In the others, each slot has as many as Pydantic refuses."""
    random, files, expected = Random(1), {"sound": [], "faulty": []}, Counter()
    base = {"subject": "A:1", "predicate": "biolink:related_to", "object": "A:2", "knowledge_level": "prediction"}
    base = base | {"agent_type": "manual_agent", "primary_knowledge_source": "infores:a"} if kind == "edges" else {}
    for at, name in enumerate(sorted(biolink.descendants(root)) * 20):
        model = getattr(classes, name.removeprefix("biolink:"))
        row = base | {"id": f"HGNC:{at}"} | planted(random, model, name)
        row = {slot: value for slot, value in row.items() if value is not None}
        # A predicate that the class does not take is a matter of `association_classes`.
        expected.update(slots := refused(model, row) - {"predicate"})
        files["faulty" if slots else "sound"].append(json.dumps(row))
    counts = {}
    for name, rows in files.items():
        assert len(rows) > 300
        (file := tmp_path / f"{name}_{kind}.jsonl").write_text("\n".join(rows))
        data, counts[name] = json.loads(kgmerge("check", "--json", file).stdout), Counter()
        for finding in (row for row in data["errors"] + data["warnings"] if row["finding"] in COMPARED):
            counts[name][finding["pattern"]["column"]] += finding["count"]
    assert not counts["sound"]
    assert (counts["faulty"] - expected, expected - counts["faulty"]) == ({}, {})
