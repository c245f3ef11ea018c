"""Reading from a Prometheus server."""

import os
import warnings
from pathlib import Path

import pandas as pd

from oddspan.io.files.monitoring import SERIES
from oddspan.service.prometheus import Prometheus


def read_prometheus(
    url: str,
    query: str,
    since: str = "14d",
    *,
    until: str | None = None,
    step: str | None = None,
    token_file: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """A PromQL query's samples as a long table, for ``detect(table, group="series")``.

    ``since`` and ``until`` are dates, or times before now. The server's warnings become Python's.
    """
    server = Prometheus(url, query, None if token_file is None else Path(token_file))
    answer = server.read(since, until, step)
    for note in answer.notes:
        warnings.warn(note, stacklevel=2)
    return answer.table([SERIES])
