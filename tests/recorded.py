"""Outputs recorded from the reference implementations, on synthetic inputs."""

import json
from pathlib import Path

import pytest


def each_case(file, key="cases", keep=lambda case: True):
    """Run a test once for each recorded case, passed as ``case``."""
    cases = json.loads((Path(__file__).parent / "golden" / f"{file}.json").read_text())[key]
    return pytest.mark.parametrize("case", list(filter(keep, cases)), ids=lambda case: case["name"])
