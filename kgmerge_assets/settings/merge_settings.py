"""Settings that change how rows merge."""

from typing import Literal

from pydantic import Field

from kgmerge_assets.settings.strict_model import Many, Model


class EdgeMergeSettings(Model):
    """Settings under `edge_merge:`."""

    key: Literal["all", "statement", "triple", "none"] = Field(
        default="all", description="What edges must agree on to merge."
    )
    ignore: Many[str] = Field(default=(), description="Columns that never keep edges apart.")


class BiolinkSettings(Model):
    """Settings under `biolink:`."""

    specific_category_first: bool = Field(
        default=False, description="Sort each node's categories, most specific first."
    )
    canonical_predicates: bool = Field(default=False, description="Reverse edges that have an inverse predicate.")
    merge_symmetric: bool = Field(
        default=False, description="Let edges with a symmetric predicate merge in either direction."
    )
