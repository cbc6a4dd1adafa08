"""Settings under `closure:`."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from kgmerge_assets import biolink
from kgmerge_assets.model.errors import suggestion
from kgmerge_assets.settings.locations import Location
from kgmerge_assets.settings.strict_model import Many, Model

SUBCLASS_OF = "rdfs:subClassOf"
PART_OF = "BFO:0000050"
# The predicates that a closure can follow, with their names in the `closure` table.
RELATIONS = {"subclass_of": SUBCLASS_OF, "part_of": PART_OF}


def _followed(predicate: str) -> str:
    name = {curie: name for name, curie in RELATIONS.items()}.get(predicate, predicate.removeprefix("biolink:"))
    if name not in RELATIONS:
        raise ValueError(f"a closure follows {' or '.join(RELATIONS)}, not '{predicate}'.{suggestion(name, RELATIONS)}")
    return name


def _biolink_predicate(predicate: str) -> str:
    name = predicate.removeprefix("biolink:")
    if f"biolink:{name}" not in biolink.PREDICATES:
        hint = suggestion(name, [each.removeprefix("biolink:") for each in biolink.PREDICATES])
        raise ValueError(f"'{predicate}' is no predicate of Biolink {biolink.VERSION}.{hint}")
    return name


class ClosureSettings(Model):
    """The closure of the graph's hierarchy, and what the denormalized tables hold."""

    predicates: Many[Annotated[str, AfterValidator(_followed)]] = Field(
        ("subclass_of",), min_length=1, description="What the closure follows: `subclass_of`, `part_of` or both."
    )
    file: Location | None = Field(None, description="A closure that a reasoner made, to use in place of the edges.")
    edge_fields: Many[str] = Field(
        ("subject", "object"), description="Edge columns whose nodes' labels, categories and ancestors are added."
    )
    label_fields: Many[str] = Field((), description="Edge columns whose nodes' labels and categories are added.")
    node_fields: Many[Annotated[str, AfterValidator(_biolink_predicate)]] = Field(
        ("has_phenotype",), description="Predicates whose objects, and their ancestors, are listed for each node."
    )
    max_rows: int = Field(250_000_000, ge=1, description="A larger closure is refused.")

    @model_validator(mode="after")
    def _has_no_repeats(self) -> Self:
        for names in ((*self.edge_fields, *self.label_fields), self.node_fields, self.predicates):
            lower = [name.lower() for name in names]
            if repeated := [name for name in lower if lower.count(name) > 1]:
                raise ValueError(f"'{repeated[0]}' is listed twice. Keep one.")
        return self

    @model_validator(mode="after")
    def _file_is_a_file(self) -> Self:
        if self.file and self.file.table:
            raise ValueError("`file` is a path or a URL, not a table.")
        return self


def _switched(given: Any) -> Any:
    return {} if given is True else None if given is False else given


# Also takes `true` for the defaults, and `false` for no closure.
OptionalClosure = Annotated[ClosureSettings | None, BeforeValidator(_switched)]
