"""TSB-AD files: channels, then ``Label``, with the training length in the file's name."""

import re

import numpy as np

from oddspan.datasets.base import FETCH_ADVICE, Dataset, Files, Signal
from oddspan.datasets.tables import read_numbers, series_of, truth_from_labels

_FILE_NAME = re.compile(r"[^.].*_tr_(\d+)_1st_\d+")


class _TsbAd(Dataset):
    folder_name = "tsb-ad"
    how_to_get = FETCH_ADVICE

    def files(self) -> dict[str, Files]:
        found: dict[str, Files] = {}
        for path in sorted(self.folder.rglob("*.csv")):
            if _FILE_NAME.fullmatch(path.stem):
                # Both tracks number their files from 1, so only the header tells them apart.
                with path.open("rb") as file:
                    track = "TSB-AD-M" if file.readline().count(b",") > 1 else "TSB-AD-U"
                if track == self.name:
                    found[path.stem] = (path,)
        return found

    def read(self, name: str, files: Files) -> Signal:
        """As in TSB-AD, the first rows train and the whole series is scored."""
        columns, table = read_numbers(files[0], header=True)
        if columns[-1] != "Label":
            raise ValueError("its last column is not Label")
        # TSB-AD's runner drops incomplete rows before it counts the training rows.
        table = table[~np.isnan(table).any(axis=1)]
        whole = series_of(table[:, :-1], np.arange(len(table)), columns[:-1])
        labels = table[:, -1].astype(np.int64)
        split = int(name.split("_")[-3])
        return Signal(
            self.name,
            name,
            whole,
            truth_from_labels(whole.times, labels),
            (whole.take(slice(split)),),
            train_anomalies=int(np.count_nonzero(labels[:split])),
        )


class Univariate(_TsbAd):
    """TSB-AD's series of one channel."""

    name = "TSB-AD-U"
    size = 870


class Multivariate(_TsbAd):
    """TSB-AD's series of many channels."""

    name = "TSB-AD-M"
    size = 200
