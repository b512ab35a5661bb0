import os
from pathlib import Path

import pytest
from hypothesis import settings

# The workers fill the cores already, and more threads would only spin against each other.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOUNDMIND_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SOUNDMIND_DATA")
    if not folder:
        pytest.skip("needs the public recordings: set SOUNDMIND_DATA to their folder")
    return Path(folder)
