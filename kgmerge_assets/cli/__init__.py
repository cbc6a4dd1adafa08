"""The command line."""

from kgmerge_assets.cli.commands import main as main
