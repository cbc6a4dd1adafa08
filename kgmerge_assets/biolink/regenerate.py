"""Write `digest.json` from the installed `biolink-model` package: `make biolink`."""

import json
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import yaml

Definitions = dict[str, dict[str, Any]]
# Qualifiers by meaning that Biolink keeps outside the tree of `qualifier` all end in this.
QUALIFIER_SUFFIX = " qualifier"
SLOT_TYPES = {
    "boolean": "boolean",
    "integer": "integer",
    **dict.fromkeys(("float", "double", "decimal", "quotient", "percentage frequency value"), "float"),
}


def slot_name(words: str) -> str:
    return words.replace(" ", "_")


def class_name(words: str) -> str:
    return "biolink:" + "".join(word[0].upper() + word[1:] for word in words.split())


def lineage(key: str, definitions: Definitions) -> list[str]:
    """A definition's key and those of its `is_a` ancestors, nearest first."""
    parent = definitions.get(key, {}).get("is_a")
    return [key, *(lineage(parent, definitions) if parent else [])]


def inherited(key: str, field: str, definitions: Definitions) -> Any:
    values = (definitions.get(ancestor, {}).get(field) for ancestor in lineage(key, definitions))
    return next((value for value in values if value is not None), None)


def parents(definition: dict[str, Any]) -> list[str]:
    return [parent for parent in (definition.get("is_a"), *definition.get("mixins", [])) if parent]


def describe_predicate(key: str, slots: Definitions, classes: Definitions) -> dict[str, Any]:
    slot = slots[key]
    ends = {end: inherited(key, end, slots) for end in ("domain", "range")}
    annotations = slot.get("annotations")
    return {
        "parents": [f"biolink:{slot_name(parent)}" for parent in parents(slot)],
        "symmetric": bool(slot.get("symmetric")),
        "canonical": isinstance(annotations, dict) and bool(annotations.get("canonical_predicate")),
        "inverse": f"biolink:{slot_name(slot['inverse'])}" if "inverse" in slot else None,
        **{end: class_name(value) if value in classes else None for end, value in ends.items()},
    }


def digest(package: Path, version: str) -> dict[str, Any]:
    classes: Definitions = {}
    slots: Definitions = {}
    for file in ("attributes.yaml", "biolink_model.yaml"):
        schema = yaml.safe_load((package / "schema" / file).read_text(encoding="utf-8"))
        classes |= {key: value or {} for key, value in (schema.get("classes") or {}).items()}
        slots |= {key: value or {} for key, value in schema.get("slots", {}).items()}
    lists = {key for key in slots if inherited(key, "multivalued", slots)}
    qualifiers = {key for key in slots if "qualifier" in lineage(key, slots) or key.endswith(QUALIFIER_SUFFIX)}
    predicates = [key for key in slots if "related to" in lineage(key, slots)]
    return {
        "version": version,
        "list_slots": sorted(map(slot_name, lists)),
        "single_slots": sorted(map(slot_name, slots.keys() - lists)),
        "slot_types": {
            slot_name(key): SLOT_TYPES[kind] for key in slots if (kind := inherited(key, "range", slots)) in SLOT_TYPES
        },
        "qualifiers": sorted(map(slot_name, qualifiers)),
        "categories": {
            class_name(key): {
                "parents": [class_name(parent) for parent in parents(value)],
                "mixin": bool(value.get("mixin")),
                "id_prefixes": value.get("id_prefixes", []),
            }
            for key, value in classes.items()
        },
        "predicates": {f"biolink:{slot_name(key)}": describe_predicate(key, slots, classes) for key in predicates},
        "prefixes": json.loads((package / "prefixmaps" / "biolink-model-prefix-map.json").read_bytes()),
    }


def main() -> None:
    model = distribution("biolink-model")
    facts = digest(Path(str(model.locate_file("biolink_model"))), model.version)
    Path(__file__).with_name("digest.json").write_text(json.dumps(facts, sort_keys=True) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
