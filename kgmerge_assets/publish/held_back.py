"""Builds that end without publishing their graph: those that were asked not to, and those of a withdrawn graph."""

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.publish.release import outcome_of, possible_withdrawals


def is_held_back(build: Build) -> bool:
    return outcome_of(build) in ("withdrawn", "not published")


def release_decides(build: Build) -> bool:
    """Whether a build goes on to `release` although a blocking check failed.

    One that is not to be published writes its report and diff there before it fails. A withdrawn graph is not
    published anyway, so its checks fail nothing.
    """
    return not build.publish or bool(possible_withdrawals(build))
