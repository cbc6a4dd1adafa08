"""The version of kgmerge."""

__version__ = "0.2.0"
