"""SMD and ASD: server metrics whose publishers labelled the channels behind each incident."""

from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from oddspan.datasets.base import FETCH_ADVICE, Dataset, Files, Signal
from oddspan.datasets.tables import finite_series, read_numbers, truth_from_labels


class _Servers(Dataset):
    task: Literal["explanation", "detection"] = "explanation"
    """The truth is the incidents with their causes, or the row labels. The two differ a little."""

    PARTS: ClassVar[tuple[str, ...]] = ("train", "test", "test_label", "interpretation_label")
    END_INCLUDED: ClassVar[bool]

    def files(self) -> dict[str, Files]:
        found = {
            path.stem: tuple(self.folder / part / path.name for part in self.PARTS)
            for path in sorted(self.folder.glob("test/[!.]*.txt"))
        }
        return {name: files for name, files in found.items() if all(map(Path.exists, files))}

    def read(self, name: str, files: Files) -> Signal:
        before, after = (read_numbers(path, header=False)[1] for path in files[:2])
        channels = [str(number + 1) for number in range(after.shape[1])]
        test = finite_series(after, np.arange(len(after)), channels)
        train = finite_series(before, np.arange(-len(before), 0), channels)
        if self.task == "explanation":
            truth = self._incidents(files[3])
        else:
            labels = read_numbers(files[2], header=False)[1].reshape(len(test))
            truth = truth_from_labels(test.times, labels.astype(np.int64))
        return Signal(self.name, name, test, truth, (train,))

    def _incidents(self, path: Path) -> pd.DataFrame:
        rows = []
        for line in path.read_text("ascii").split():
            span, channels = line.split(":")
            start, end = map(int, span.split("-"))
            causes = tuple(dict.fromkeys(channels.strip(",").split(",")))
            rows.append((start, end if self.END_INCLUDED else end - 1, 1, causes))
        return pd.DataFrame(sorted(rows), columns=["start", "end", "type", "channels"])


class Smd(_Servers):
    """The Server Machine Dataset: 38 channels, with labelled causes."""

    name = "SMD"
    size = 28
    folder_name = "smd"
    how_to_get = FETCH_ADVICE
    END_INCLUDED = False


class Asd(_Servers):
    """The Application Server Dataset: 19 channels, with labelled causes."""

    name = "ASD"
    size = 12
    folder_name = "asd"
    how_to_get = (
        "Its publishers give it as pickles, which oddspan does not load. "
        "docs/datasets.md shows the text layout to put there."
    )
    END_INCLUDED = True
