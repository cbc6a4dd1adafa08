"""Turning a plain table into nodes or edges: by users' Python, by a query, or by settings alone."""
