"""Writers: the export formats, archives and the release database."""
