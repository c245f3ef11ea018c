"""What detection gives back."""

import os
from pathlib import Path
from typing import Any

from oddspan.core.errors import counted
from oddspan.events.detection import Detection


class Result(Detection):
    """A detection that can draw itself."""

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A Matplotlib figure of the series, its events and its scores, saved if given a path."""
        from oddspan.report.detection import plot_result

        return plot_result(self, path)

    def to_html(self, path: str | os.PathLike[str]) -> Path:
        """Write an interactive report as one file that works offline."""
        from oddspan.report.detection import write_result

        return write_result(self, path)

    def _repr_html_(self) -> str:
        from oddspan.report.detection import notebook_view

        return notebook_view(self)

    def __repr__(self) -> str:
        events, rows = counted(len(self.events), "event"), counted(len(self.scores), "row")
        return f"<Result of {self.detector}: {events} in {rows}>"
