import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ["GRAPHSHIFT_OFFLINE"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
REAL_DATA = os.environ.get("GRAPHSHIFT_DATA")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """A cache for the whole test run, in place of the user's own cache and data folder."""
    # Not at import: xdist's workers get their environment from a process that has imported this file.
    os.environ.pop("GRAPHSHIFT_DATA", None)
    base = tmp_path_factory.getbasetemp()
    cache = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "graphshift-cache"
    os.environ["GRAPHSHIFT_CACHE"] = str(cache)
    return cache


@pytest.fixture(scope="session")
def real_data():
    """The folder of raw files that GRAPHSHIFT_DATA names."""
    if REAL_DATA and Path(REAL_DATA).is_dir():
        return Path(REAL_DATA).resolve()
    reason = "needs the real data: set GRAPHSHIFT_DATA to its folder"
    if os.environ.get("GRAPHSHIFT_REQUIRE_DATA") == "1":
        pytest.fail(reason)
    pytest.skip(reason)
