"""The stages that turn the final graph into a release, and the status of all stages."""
