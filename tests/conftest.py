import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of corpora that cannot ship with the project."""
    folder = os.environ.get("SLURPFOOD_TEST_DATA", "")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SLURPFOOD_TEST_DATA names no folder")
    return Path(folder)
