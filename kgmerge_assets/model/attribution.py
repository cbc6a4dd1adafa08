"""Where data came from: its version, licence, home page and citation."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass

_CREATIVE_COMMONS = re.compile(r"creativecommons\.org/(?:licenses|publicdomain)/([a-z-]+)/(\d\.\d)(?:/(igo)\b)?")
_LICENSE_PAGE = re.compile(r"(?:spdx\.org|opensource\.org)/licenses?/(.+?)(?:\.html|\.json|\.php|/)?$")


@dataclass(frozen=True)
class Attribution:
    """What the project file, or a file itself, says of a data set. What neither says is None."""

    version: str | None = None
    license: str | None = None
    url: str | None = None
    citation: str | None = None

    def __or__(self, fallback: "Attribution") -> "Attribution":
        """These values, with the gaps filled from `fallback`."""
        return Attribution(**fallback.known() | self.known())

    def known(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value}

    def is_licensed_under(self, licenses: Iterable[str]) -> bool:
        """Whether its licence is one of these. An SPDX id equals its URL, and no licence matches nothing."""
        allowed = set(map(_license_key, licenses))
        return bool(self.license) and allowed.issuperset(map(_license_key, (self.license or "").split(" AND ")))

    @classmethod
    def of_files(cls, stated: Iterable["Attribution"]) -> "Attribution":
        """What a source's files state between them. Where they differ, all values are kept: each licence binds.

        A licence covers only the file that states it, so together they have none if one of them has none.
        """
        files = list(stated)
        by_field: dict[str, dict[str, None]] = {}
        for file in files:
            for name, value in file.known().items():
                by_field.setdefault(name, {}).update(dict.fromkeys(value.split(" AND ")))
        if not all(file.license for file in files):
            by_field.pop("license", None)
        return cls(**{name: " AND ".join(values) for name, values in by_field.items()})


@dataclass(frozen=True)
class AttributionChange:
    """A value that differs between two releases. `source` is a source or a mapping file, or None for the graph."""

    source: str | None
    field: str
    before: str | None
    after: str | None


def _license_key(license_name: str) -> str:
    """Equal for the spellings of one licence. Ontologies and SSSOM files give URLs, where people write SPDX ids."""
    text = license_name.strip().lower()
    if match := _CREATIVE_COMMONS.search(text):
        text = "-".join(filter(None, ("cc", *match.groups()))).replace("cc-zero", "cc0")
    elif match := _LICENSE_PAGE.search(text):
        text = match[1]
    return re.sub(r"[\s_]+", "-", re.sub(r"^https?://", "", text).rstrip("/"))
