"""Settings that say which identifiers are the same thing."""

from typing import Literal, Self, get_args

from pydantic import Field, SerializationInfo, field_serializer, field_validator, model_validator

from kgmerge_assets.model.secrets import redacted
from kgmerge_assets.model.spelling import Synonyms
from kgmerge_assets.settings.base import AttributionSettings, Location, Many, Model
from kgmerge_assets.settings.source_settings import ReadOptions, TransformSettings
from kgmerge_assets.system.http import is_url

IDENTITY_PREDICATES = ("skos:exactMatch", "owl:equivalentClass", "owl:equivalentProperty", "owl:sameAs")

MappingKind = Literal["file", "table", "normalizer", "babel", "from_nodes", "replaced_by"]
_KINDS: tuple[MappingKind, ...] = get_args(MappingKind)
_FILE_OPTIONS = ("sha256", "query", *ReadOptions.model_fields)
_ROW_OPTIONS = ("transform", "predicates", "min_confidence", "reversed")
_LOOKUP_OPTIONS = ("strict", "labels")


class NormalizerSettings(Model):
    """A Translator Node Normalizer. Plain text stands for `url`."""

    text_key = "url"
    url: str = Field(repr=False, description="The address before `/get_normalized_nodes`.")
    conflate: bool = Field(True, description="Join a gene and its proteins.")
    drug_chemical_conflate: bool = Field(default=False, description="Join drug products and their chemical.")
    batch_size: int = Field(1000, ge=1, le=100_000, description="Ids in one request.")
    timeout: float = Field(120, gt=0, le=3600, description="Seconds to wait for a reply.")
    retries: int = Field(4, ge=0, le=10, description="Further attempts at a failed request, each after a longer wait.")
    skip: Many[str] = Field(default=(), description="Ids that it is not asked about, since it fails on them.")

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str) -> str:
        if not is_url(url):
            raise ValueError("give an address that starts with http:// or https://.")
        return url

    @field_serializer("url")
    def _without_credentials(self, url: str, info: SerializationInfo) -> str:
        return url if info.round_trip else self.label

    @property
    def label(self) -> str:
        """The address without credentials."""
        return redacted(self.url)


class NodeIdentitySettings(Model):
    """Columns in which nodes list their other ids. Plain text or a list stands for `columns`."""

    columns: Many[str] = Field(
        default=("same_as", "equivalent_identifiers"), min_length=1, description="The columns to read."
    )
    sources: Many[str] = Field(default=(), description="The sources to read them from. By default, all.")

    @model_validator(mode="before")
    @classmethod
    def _from_columns(cls, given: object) -> object:
        return {"columns": given} if isinstance(given, str | list) else {} if given is True else given


class MappingSettings(Location, ReadOptions, AttributionSettings):
    """One entry under `mappings:`. Plain text stands for an SSSOM `file`."""

    transform: TransformSettings | None = Field(
        default=None, description="Steps that give its table the columns `subject_id` and `object_id`."
    )
    predicates: Many[str] = Field(default=(), description="Replaces `match_predicates` for this file.")
    min_confidence: float = Field(0, ge=0, le=1, description="Rows with a lower `confidence` do not apply.")
    reversed: bool = Field(
        default=False,
        description="Swap the sides, so that the file's subjects are rewritten to its objects.",
    )
    ambiguous: Literal["refuse", "each", "first"] = Field(
        default="refuse", description="For an id with several matches: take none, copy its edges to each, or the first."
    )
    most_matches: int = Field(
        default=20, ge=2, le=1000, description="With `ambiguous: each`, an id with more matches is refused."
    )
    normalizer: NormalizerSettings | None = Field(
        default=None, description="Ask a Node Normalizer about the graph's ids."
    )
    babel: Many[Location] = Field(default=(), description="Babel compendium and conflation files.")
    from_nodes: NodeIdentitySettings | None = Field(default=None, description="Take the other ids that nodes list.")
    replaced_by: Many[str] = Field(default=(), description="Sources whose obsolete terms map to their replacements.")
    strict: bool = Field(default=False, description="Filter out the nodes that this look-up does not know.")
    labels: Literal["fill", "prefer"] = Field(
        default="fill", description="Whether this look-up's names and categories fill gaps, or replace the sources'."
    )

    @model_validator(mode="before")
    @classmethod
    def _with_options_beside_the_url(cls, given: object) -> object:
        """`strict` and `labels` may also stand among the Node Normalizer's other options."""
        if not (isinstance(given, dict) and isinstance(service := given.get("normalizer"), dict)):
            return given
        lifted = {key: service[key] for key in _LOOKUP_OPTIONS if key in service}
        return lifted | given | {"normalizer": {key: service[key] for key in service if key not in lifted}}

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        """Overrides `Location`'s check of the same name."""
        if not all(location.is_whole_file for location in self.babel):
            raise ValueError("`babel` names files, with no `table` or `query`.")
        if isinstance(self.columns, dict):
            raise ValueError("a mapping's `columns` is a list of names or a header file.")
        if sum(bool(getattr(self, kind)) for kind in _KINDS) != 1:
            raise ValueError(f"give exactly one of {', '.join(f'`{kind}`' for kind in _KINDS)} in each entry.")
        if not self.file and (misplaced := self.given_among(_FILE_OPTIONS)):
            raise ValueError(f"'{misplaced[0]}' goes with a `file`, not with `{self.kind}`. Remove it.")
        if not (self.file or self.table) and (misplaced := self.given_among(_ROW_OPTIONS)):
            raise ValueError(f"'{misplaced[0]}' goes with a `file` or a `table`, not with `{self.kind}`. Remove it.")
        if self.kind not in ("normalizer", "babel") and (self.strict or self.labels != "fill"):
            raise ValueError(f"`strict` and `labels` go with `normalizer` or `babel`, not with `{self.kind}`.")
        if self.kind in ("from_nodes", "replaced_by") and self.ambiguous != "refuse":
            raise ValueError(f"`ambiguous` does not go with `{self.kind}`, which gives an id one match. Remove it.")
        if self.ambiguous != "each" and self.most_matches != type(self).model_fields["most_matches"].default:
            raise ValueError("`most_matches` goes with `ambiguous: each`. Add that, or remove it.")
        return self

    @property
    def copied_matches(self) -> int | None:
        """To how many matches an ambiguous id's edges may be copied. None if its first match is taken instead."""
        return {"refuse": 0, "each": self.most_matches, "first": None}[self.ambiguous]

    @property
    def kind(self) -> MappingKind:
        return next(kind for kind in _KINDS if getattr(self, kind))

    def locations(self) -> tuple[Location, ...]:
        """The files that this entry reads."""
        return (self, *self.header_files) if self.file else self.babel


class LeaderSettings(Model):
    """Settings under `leaders:`: which id of a group is canonical, if not the end of its chain."""

    prefixes: Many[str] = Field(default=(), description="Prefixes to prefer, best first.")
    biolink: bool = Field(default=False, description="After those, prefer Biolink's prefixes for the group's category.")


class GuardSettings(Model):
    """Settings under `guards:`: limits on what mappings may join."""

    max_group_size: int | None = Field(default=None, ge=2, description="The most ids that one group may hold.")
    one_id_prefixes: Many[str] = Field(default=(), description="Prefixes of which a group may hold one id.")


class IdentitySettings(Model):
    """The project's top-level keys that feed `id_map`."""

    mappings: Many[MappingSettings] = Field(
        default=(), description="Files and services that say which ids are one thing, in order of precedence."
    )
    match_predicates: Many[str] = Field(
        IDENTITY_PREDICATES,
        description="The mapping predicates that mean identity. They match as CURIEs or IRIs, in any letter case.",
    )
    prefixes: dict[str, str] = Field(
        {}, description="Prefixes and IRI stems, each with the prefix to use in its place, as in `ORPHA: Orphanet`."
    )
    core: Many[str] = Field(
        default=(),
        description="Sources whose ids, names and categories win over those of the nodes that are mapped to them.",
    )
    leaders: LeaderSettings = Field(
        default_factory=LeaderSettings, description="Which id a group of equivalent ids gets."
    )
    guards: GuardSettings = Field(
        default_factory=GuardSettings, description="Limits on the groups of ids that mappings may join."
    )

    @field_validator("prefixes")
    @classmethod
    def _are_synonyms(cls, prefixes: dict[str, str]) -> dict[str, str]:
        Synonyms.of(prefixes)
        return prefixes
