"""The version of kgmerge."""

__version__ = "0.1.0"
