"""Cases too slow for CI run only with KGMERGE_ALL_CASES=1, as `make test-long` sets it."""

import os

import pytest

EVERYTHING = bool(os.environ.get("KGMERGE_ALL_CASES"))
slow = pytest.mark.skipif(not EVERYTHING, reason="slow; `make test-long` runs it")
