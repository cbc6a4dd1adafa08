"""The JSON Schema of the project file, with which editors complete and check it.

Pydantic describes settings as they are once validated. This adds the shorter forms in which they may be written.
Rules that span several keys, and the contents of queries, are checked only when the project is loaded.
"""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from kgmerge_assets.model.export_formats import format_names
from kgmerge_assets.settings.base import SWITCHES, Model, listed
from kgmerge_assets.settings.graph_settings import ClosureSettings
from kgmerge_assets.settings.identity_settings import NodeIdentitySettings
from kgmerge_assets.settings.project_settings import Settings
from kgmerge_assets.settings.release_settings import EdgeTypesGate, FractionGate, WantedNodes
from kgmerge_assets.settings.table_settings import MergeSettings

# A setting that wants text takes a number as it was typed, such as the version `2027.1`.
_TEXT: JsonSchemaValue = {"type": ["string", "number"]}
_SCALAR: JsonSchemaValue = {"type": ["string", "number", "boolean"]}
_SWITCH_WORDS = "|".join(spell(word) for word in SWITCHES for spell in (str.lower, str.title, str.upper))
_SWITCH: JsonSchemaValue = {"anyOf": [{"type": "boolean"}, {"type": "string", "pattern": f"^({_SWITCH_WORDS})$"}]}
_NULL: JsonSchemaValue = {"type": "null"}
# Biomapper's spellings for a merge of two tables, each with the key that it stands for.
_TWO_TABLE_KEYS = {
    "join_type": "join_how",
    **dict.fromkeys(("input_key", "dataset1_key", "dataset2_key"), "dataset_keys"),
    **dict.fromkeys(("join_column1", "join_column2"), "join_columns"),
}


def project_schema() -> JsonSchemaValue:
    schema = Settings.model_json_schema(schema_generator=_AsWritten)
    models = schema["$defs"]
    # These keys take more than their types say, or less. The pattern of a size is not one that JavaScript reads.
    _replace(models["Match"], "values", _any_of(_one_or_many(_SCALAR), _NULL))
    _replace(models["EngineSettings"], "conf", {"type": "object", "additionalProperties": _SCALAR})
    _replace(models["EngineSettings"], "memory_limit", {"type": ["string", "null"]})
    _replace(models["ExportSettings"], "formats", _one_or_many({"enum": format_names()}))
    for key in ("strict", "labels"):
        _keys_of(models["NormalizerSettings"])[key] = _keys_of(models["MappingSettings"])[key]
    # The sources of this gate may stand directly beside `severity`, and one edge type may stand for a list.
    gate = models["EdgeTypesGate"]
    edge_types = _keys_of(gate)["sources"]["additionalProperties"]
    edge_types["anyOf"].append({"$ref": "#/$defs/EdgeType"})
    gate["anyOf"][1] |= {"properties": {"severity": _keys_of(gate)["severity"]}, "additionalProperties": edge_types}
    # Draft 7 is the newest that every YAML editor knows.
    return {"$schema": "http://json-schema.org/draft-07/schema#", **schema, "title": "kgmerge.yaml"}


class _AsWritten(GenerateJsonSchema):
    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | _TEXT

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return dict(_SWITCH)

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        described = super().function_before_schema(schema)
        return _any_of(described["items"], described) if schema["function"]["function"] is listed else described

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        model, described = schema["cls"], super().model_schema(schema)
        # Editors would show these in place of the description of the key that holds the model.
        described.pop("description", None)
        described.pop("title", None)
        if issubclass(model, MergeSettings):
            keys = described["properties"]
            keys |= {old: _TEXT | {"description": f"Biomapper's `{new}`."} for old, new in _TWO_TABLE_KEYS.items()}
            # A table takes `null` for any key's default.
            keys |= {key: _any_of(value, _NULL) | _notes(value) for key, value in keys.items()}
        shorter = [{key: form[key] for key in form if key != "description"} for form in short_forms(model)]
        return _any_of(described, *shorter) if shorter else described

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def short_forms(model: type[Any]) -> list[JsonSchemaValue]:
    """What may be written in place of a model's keys. The descriptions are for the manual."""
    if issubclass(model, Model) and model.text_key:
        return [{"type": "string", "description": f"Plain text stands for `{model.text_key}`."}]
    if issubclass(model, FractionGate):
        return [{"type": "number", "minimum": 0, "maximum": 1, "description": "A plain number stands for `share`."}]
    if model is NodeIdentitySettings:
        return [
            _one_or_many(_TEXT) | {"description": "Plain text or a list stands for `columns`."},
            {"const": True, "description": "`true` takes the defaults."},
        ]
    if model is WantedNodes:
        return [_one_or_many(_TEXT) | {"description": "A plain list stands for `ids`."}]
    if model is EdgeTypesGate:
        return [{"type": "object", "description": "The sources may also stand directly beside `severity`."}]
    if model is ClosureSettings:
        return [_SWITCH | {"description": "`true` takes the defaults, and `false` turns it off."}]
    return []


def _any_of(*forms: JsonSchemaValue) -> JsonSchemaValue:
    return {"anyOf": list(forms)}


def _one_or_many(item: JsonSchemaValue) -> JsonSchemaValue:
    return _any_of(item, {"type": "array", "items": item})


def _notes(key: JsonSchemaValue) -> JsonSchemaValue:
    return {note: key[note] for note in ("description", "default") if note in key}


def _keys_of(model: JsonSchemaValue) -> JsonSchemaValue:
    keys: JsonSchemaValue = model.get("anyOf", [model])[0]["properties"]
    return keys


def _replace(model: JsonSchemaValue, key: str, values: JsonSchemaValue) -> None:
    _keys_of(model)[key] = values | _notes(_keys_of(model)[key])
