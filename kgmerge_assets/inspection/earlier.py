"""Opening a second release beside one that is open, to compare the two."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from kgmerge_assets.inspection.opening import locate, opened
from kgmerge_assets.inspection.published_tables import ReleaseTables
from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.project.named_releases import release_before


@contextmanager
def earlier_release(release: ReleaseTables, named: Path | None) -> Iterator[ReleaseTables | None]:
    """The one that is named, or else the kept release before this one. None if there is no other release."""
    with ExitStack() as stack:

        def open_at(path: Path | None) -> ReleaseTables | None:
            if path is None or (location := locate(path)).resolve() == release.location.resolve():
                return None
            return stack.enter_context(opened(release.engine.local, location))

        earlier = open_at(named)
        if named is None:
            # A kept release that is damaged must not stand in the way of questions about this one.
            with suppress(KgmergeError):
                earlier = open_at(release_before(release.location))
        yield earlier
