"""The Spark engine. Nothing here is imported unless a project asks for it."""
