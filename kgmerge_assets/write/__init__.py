"""Writers of the export formats, archives and the release database."""
