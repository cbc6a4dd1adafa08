"""Plain tables, which are not yet nodes or edges: how they are stored, merged and exported."""
