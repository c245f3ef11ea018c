"""Where each dataset comes from, whose work it is, and on what terms."""

from dataclasses import dataclass

_GITHUB = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Origin:
    """A folder of a repository at one commit, or one zip archive.

    A repository's files are listed in ``manifests/<folder>.csv``, each with the part that it
    belongs to and its git blob id where that is known.
    """

    folder: str
    """Where the files go, under the data folder."""
    address: str
    credit: str
    licence: str
    members: str | None = None
    """For an archive, a pattern for the paths to unpack. Its group is the file's name."""


_NASA = Origin(
    "nasa",
    f"{_GITHUB}/imperial-qore/TranAD/7ffb98d0c18189cc3d9ab732b4cb0278200a0af0/data/SMAP_MSL",
    "Hundman et al. 2018",
    "the BSD-style licence of the telemanom repository",
)
_NAB = Origin(
    "nab", f"{_GITHUB}/numenta/NAB/ea702d75cc2258d9d7dd35ca8e5e2539d71f3140", "Numenta", "MIT"
)


def _tsb_ad(track: str) -> Origin:
    return Origin(
        f"tsb-ad/{track}",
        f"https://www.thedatum.org/datasets/{track}.zip",
        "Liu and Paparrizos 2024",
        "that of each file's source, listed at https://thedatumorg.github.io/TSB-AD/",
        members=r"(?:.*/)?(\d[\w-]*_tr_\d+_1st_\d+\.csv)",
    )


ORIGINS = {
    "MSL": _NASA,
    "SMAP": _NASA,
    "UCR": Origin(
        "ucr",
        "https://www.cs.ucr.edu/~eamonn/time_series_data_2018/"
        "UCR_TimeSeriesAnomalyDatasets2021.zip",
        "Wu and Keogh 2021",
        "none is stated",
        members=r"(?:.*/)?UCR_Anomaly_FullData/(\d+_UCR_Anomaly_[\w-]+\.txt)",
    ),
    "artificialWithAnomaly": _NAB,
    "realAWSCloudwatch": _NAB,
    "realAdExchange": _NAB,
    "realTraffic": _NAB,
    "realTweets": _NAB,
    "exathlon": Origin(
        "exathlon",
        f"{_GITHUB}/exathlonbenchmark/exathlon/4101f6087f902fa150e392b65c957976faa84e40/data",
        "Jacob et al. 2021",
        "CC BY-NC-SA 4.0 (no commercial use)",
    ),
    "SMD": Origin(
        "smd",
        f"{_GITHUB}/NetManAIOps/OmniAnomaly/7fb0e0acf89ea49908896bcc9f9e80fcfff6baf4/"
        "ServerMachineDataset",
        "Su et al. 2019",
        "MIT",
    ),
    "TSB-AD-U": _tsb_ad("TSB-AD-U"),
    "TSB-AD-M": _tsb_ad("TSB-AD-M"),
}
