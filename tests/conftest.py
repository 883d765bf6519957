import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which are not part of the project."""
    if not os.environ.get("LIME_CLI_DATA"):
        pytest.skip("set LIME_CLI_DATA to a folder with the public data sets")
    return Path(os.environ["LIME_CLI_DATA"]).resolve()
