"""`python -m kgmerge_assets` is the `kgmerge` command."""

from kgmerge_assets.cli import main

if __name__ == "__main__":
    main(prog_name="kgmerge")
