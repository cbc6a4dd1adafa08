"""Settings that say where data came from. They are published, and change no row."""

from typing import Annotated

from pydantic import AfterValidator, Field

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.secrets import without_secrets
from kgmerge_assets.settings.strict_model import Model

PublicText = Annotated[str, AfterValidator(without_secrets)]


class AttributionSettings(Model):
    """What a source or an entry under `mappings:` says of its data. It overrides what the files state."""

    version: PublicText | None = Field(default=None, description="The version of the data.")
    license: PublicText | None = Field(default=None, description="Its licence: an SPDX id, a URL or any text.")
    citation: PublicText | None = Field(default=None, description="What to cite for it.")

    @property
    def attribution(self) -> Attribution:
        return Attribution(self.version, self.license, citation=self.citation)
