"""`graph-metadata.json`: a schema.org Dataset with the keys that ORION 2.0 writes, in its order."""

from collections.abc import Mapping
from urllib.parse import quote

from kgmerge_assets import biolink
from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.write.export_format import ExportedGraph

METADATA_FILE = "graph-metadata.json"
_CONTEXT = {
    "@vocab": "https://schema.org/",
    "biolink": "https://w3id.org/biolink/",
    "orion": "https://github.com/RobokopU24/ORION",
}
_STANDARDS = [
    {"@id": "https://w3id.org/biolink/", "name": "Biolink Model"},
    {"@id": "https://github.com/biolink/kgx/blob/master/docs/kgx_format.md", "name": "KGX Format"},
]


def graph_metadata(graph: ExportedGraph, schema: Mapping[str, object]) -> dict[str, object]:
    """As in ORION, what is not known is an empty text or list."""
    settings, version, created = graph.settings, graph.version, graph.created
    return {
        "@context": _CONTEXT,
        "@id": settings.url or _reference(settings.name, version),
        "@type": "Dataset",
        "name": settings.name,
        "description": settings.description or "",
        "url": settings.url or "",
        "version": version,
        "dateCreated": created,
        "dateModified": created,
        "orion:buildVersion": graph.digest,
        "orion:biolinkVersion": biolink.VERSION,
        "orion:babelVersion": graph.babel_version,
        "hasPart": [_contribution(graph, name, each) for name, each in graph.sources.items()],
        "isBasedOn": [_origin(name, each) for name, each in graph.sources.items()],
        "schema": schema,
        "distribution": [
            _download(settings.name, "biolink:KGX", f"{settings.name}.tar.zst"),
            _download("graph-metadata", "application/ld+json", METADATA_FILE),
        ],
        "conformsTo": _STANDARDS,
        **{key: [] for key in ("keywords", "creator", "contactPoint", "funder")},
        "license": settings.license or "",
    }


def _reference(name: str, version: str | None) -> str:
    """A relative IRI. ORION takes the last but one segment of such an id for the name."""
    return f"{quote(name, safe='')}/{quote(version or 'unversioned', safe='')}/"


def _contribution(graph: ExportedGraph, source: str, attribution: Attribution) -> dict[str, object]:
    parts = {kind: graph.parts[kind][source] for kind in KINDS if source in graph.parts[kind]}
    return {
        "@id": _reference(source, attribution.version),
        "name": source,
        "version": attribution.version or "",
        "orion:buildVersion": digest([each.digest for each in parts.values()]),
        **{f"orion:{kind[:-1]}Count": parts[kind].rows if kind in parts else 0 for kind in KINDS},
    }


def _origin(source: str, attribution: Attribution) -> dict[str, object]:
    known = attribution.known()
    always = {"@type": "Dataset", "identifier": source, "name": source, "description": "", "license": ""}
    return {**always, **{key: known[key] for key in ("license", "url", "citation", "version") if key in known}}


def _download(name: str, encoding: str, file: str) -> dict[str, str]:
    return {"@type": "DataDownload", "name": name, "encodingFormat": encoding, "contentUrl": quote(file)}
