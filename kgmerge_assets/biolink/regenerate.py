"""The digest of a model's YAML. `make biolink` writes that of the installed `biolink-model` to `digest.json`."""

import json
import re
from collections.abc import Sequence
from graphlib import TopologicalSorter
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
    **{name: name for name in ("date", "uriorcurie")},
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
    return [parent for parent in (definition.get("is_a"), *(definition.get("mixins") or ())) if parent]


def flags(definition: dict[str, Any], *names: str) -> dict[str, bool]:
    """Those that are set. `deprecated` holds a text."""
    return {name: True for name in names if definition.get(name) not in (None, False, "false")}


def constraints(definition: dict[str, Any], schema: dict[str, Definitions]) -> dict[str, Any]:
    """The fields of `Slot` that a slot's definition, or a class's usage of it, states."""
    stated: dict[str, Any] = {
        name: bool(definition[name]) for name in ("multivalued", "required") if definition.get(name) is not None
    }
    if kind := definition.get("range"):
        base = kind if kind in SLOT_TYPES else schema["types"].get(kind, {}).get("typeof")
        is_class, is_enum = kind in schema["classes"], schema["enums"].get(kind, {}).get("permissible_values")
        stated["range"] = class_name(kind) if is_class else kind if is_enum else SLOT_TYPES.get(str(base), "text")
    if pattern := definition.get("pattern"):
        stated["pattern"] = re.compile(pattern).pattern
    if parent := definition.get("subproperty_of"):
        stated["subproperty_of"] = f"biolink:{slot_name(parent)}"
    return stated


def describe_slot(key: str, schema: dict[str, Definitions]) -> dict[str, Any]:
    slots = schema["slots"]
    fields = {name: inherited(key, name, slots) for name in ("range", "multivalued", "required", "pattern")}
    is_source = "knowledge source" in lineage(key, slots)
    return constraints(fields, schema) | ({"is_knowledge_source": True} if is_source else {})


def describe_class(key: str, schema: dict[str, Definitions]) -> dict[str, Any]:
    definition = schema["classes"][key]
    usage = dict.fromkeys(definition.get("slots") or ()) | (definition.get("slot_usage") or {})
    return {
        "parents": [class_name(parent) for parent in parents(definition)],
        "mixin": bool(definition.get("mixin")),
        "id_prefixes": list(map(str, definition.get("id_prefixes") or ())),
        "slots": {slot_name(name): constraints(overrides or {}, schema) for name, overrides in usage.items()},
        **flags(definition, "abstract", "deprecated"),
    }


def describe_predicate(key: str, slots: Definitions, classes: Definitions) -> dict[str, Any]:
    slot = slots[key]
    ends = {end: inherited(key, end, slots) for end in ("domain", "range")}
    annotations = slot.get("annotations")
    has_inverse = "related to" in lineage(slot.get("inverse", ""), slots)
    return {
        "parents": [f"biolink:{slot_name(parent)}" for parent in parents(slot)],
        "symmetric": bool(slot.get("symmetric")),
        "canonical": isinstance(annotations, dict) and bool(annotations.get("canonical_predicate")),
        "inverse": f"biolink:{slot_name(slot['inverse'])}" if has_inverse else None,
        **{end: class_name(value) if value in classes else None for end, value in ends.items()},
        **flags(slot, "mixin", "abstract", "deprecated"),
    }


def require_parents(definitions: Definitions) -> None:
    for key in TopologicalSorter({key: parents(value) for key, value in definitions.items()}).static_order():
        if key not in definitions:
            raise ValueError(f"'{key}' is named as a parent or a mixin, but is not defined")


def digest(files: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Of a model's parsed YAML, which comes after the files that it imports."""
    schema: dict[str, Definitions] = {
        part: {key: value or {} for file in files for key, value in (file.get(part) or {}).items()}
        for part in ("classes", "slots", "enums", "types")
    }
    classes, slots = schema["classes"], schema["slots"]
    if "named thing" not in classes or "association" not in classes or "related to" not in slots:
        raise ValueError("it must define the classes 'named thing' and 'association', and the slot 'related to'")
    require_parents(classes)
    require_parents(slots)
    qualifiers = {key for key in slots if "qualifier" in lineage(key, slots) or key.endswith(QUALIFIER_SUFFIX)}
    predicates = [key for key in slots if "related to" in lineage(key, slots)]
    return {
        "version": str(files[-1].get("version", "without a version")),
        "slots": {slot_name(key): describe_slot(key, schema) for key in slots},
        "enums": {key: list(map(str, enum.get("permissible_values") or ())) for key, enum in schema["enums"].items()},
        "qualifiers": sorted(map(slot_name, qualifiers)),
        "categories": {class_name(key): describe_class(key, schema) for key in classes},
        "predicates": {f"biolink:{slot_name(key)}": describe_predicate(key, slots, classes) for key in predicates},
        "declared_prefixes": sorted({str(prefix) for file in files for prefix in file.get("prefixes") or ()}),
    }


def main() -> None:
    package = Path(str(distribution("biolink-model").locate_file("biolink_model")))
    files = (package / "schema" / name for name in ("attributes.yaml", "biolink_model.yaml"))
    facts = digest([yaml.safe_load(file.read_bytes()) for file in files])
    facts["prefixes"] = json.loads((package / "prefixmaps" / "biolink-model-prefix-map.json").read_bytes())
    Path(__file__).with_name("digest.json").write_text(json.dumps(facts, sort_keys=True) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
