"""Settings and fixtures for all tests."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

from benchmarks.harness import DATA

os.environ.setdefault("MPLBACKEND", "agg")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of real public tables, which are not part of the project."""
    if not DATA.is_dir():
        pytest.skip("the public tables are absent; set CROSSGRAIN_DATA to their folder")
    return DATA
