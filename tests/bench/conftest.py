import pytest
from bench_support import labelled_folder


@pytest.fixture
def data(tmp_path):
    return labelled_folder(tmp_path / "data")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"
