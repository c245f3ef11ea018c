import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real benchmark data. Tests that ask for it are skipped without one."""
    if not os.environ.get("ODDSPAN_DATA"):
        pytest.skip("ODDSPAN_DATA is not set")
    return Path(os.environ["ODDSPAN_DATA"])
