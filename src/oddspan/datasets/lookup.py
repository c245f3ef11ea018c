"""Finding a dataset by name, and the folder that holds the data."""

import os
from pathlib import Path
from typing import Any

from oddspan.core.registry import Registry
from oddspan.datasets.base import Dataset

_ORIONBENCH = {
    "MSL": "orionbench:Msl",
    "SMAP": "orionbench:Smap",
    "UCR": "orionbench:Ucr",
    "YAHOOA1": "orionbench:YahooA1",
    "YAHOOA2": "orionbench:YahooA2",
    "YAHOOA3": "orionbench:YahooA3",
    "YAHOOA4": "orionbench:YahooA4",
    "artificialWithAnomaly": "orionbench:NabArtificial",
    "realAWSCloudwatch": "orionbench:NabAws",
    "realAdExchange": "orionbench:NabAdExchange",
    "realTraffic": "orionbench:NabTraffic",
    "realTweets": "orionbench:NabTweets",
}
_DEMO = {
    "demo-single": "synthetic.suite:SingleChannel",
    "demo-multi": "synthetic.suite:ManyChannels",
}
_BUILTIN = {
    **_DEMO,
    **_ORIONBENCH,
    "TSB-AD-U": "tsb_ad:Univariate",
    "TSB-AD-M": "tsb_ad:Multivariate",
    "exathlon": "exathlon.traces:Exathlon",
    "exathlon-injected": "exathlon.injected:Injected",
    "features8": "exathlon.extracts:Features8",
    "features19": "exathlon.extracts:Features19",
    "SMD": "servers:Smd",
    "ASD": "servers:Asd",
}

DEMO = tuple(_DEMO)
ORIONBENCH = tuple(_ORIONBENCH)
DATASETS: Registry[Dataset] = Registry(
    "dataset",
    Dataset,
    {name: f"oddspan.datasets.{target}" for name, target in _BUILTIN.items()},
)


def data_folder(given: str | os.PathLike[str] | None = None) -> Path:
    """The folder given, else ``ODDSPAN_DATA``, else the user's cache folder."""
    chosen = given or os.environ.get("ODDSPAN_DATA")
    if not chosen:
        from platformdirs import user_cache_path

        return user_cache_path("oddspan", appauthor=False) / "data"
    return Path(chosen).expanduser().absolute()


def find(name: str, data_dir: str | os.PathLike[str] | None = None, **settings: Any) -> Dataset:
    """A dataset by short name or as ``module:Class``, or a folder of labelled files by its path."""
    return DATASETS.get(name)(data_folder(data_dir), **settings)
