import numpy as np
from loopback import range_queries, serving

import oddspan


def test_a_model_is_fitted_on_a_prometheus_query(command, tmp_path):
    series = [({"__name__": "load", "host": host}, lambda s: np.sin(s / 900)) for host in "ab"]
    with serving(range_queries(series)) as server:
        query = ("--prometheus", server.url, "--query", "load", "--since", "1d", "--step", "5m")
        assert command("fit", *query, "--out", tmp_path / "model").status == 0
    assert len(oddspan.load(tmp_path / "model").channels) == 2


def test_fitting_needs_a_source(command, tmp_path):
    assert command("fit", "--out", tmp_path / "model").status == 2
