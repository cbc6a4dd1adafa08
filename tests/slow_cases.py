"""Cases too slow for CI run only with KGMERGE_ALL_CASES=1."""

import os

EVERYTHING = bool(os.environ.get("KGMERGE_ALL_CASES"))
