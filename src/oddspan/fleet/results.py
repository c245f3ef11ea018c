"""What detection in many series gives back."""

import os
from pathlib import Path

from oddspan.core.errors import counted
from oddspan.events.groups import GroupDetection
from oddspan.pipeline.result import Result


class GroupResults(GroupDetection[Result]):
    """The detections of a fleet, which can draw themselves."""

    def to_html(self, path: str | os.PathLike[str]) -> Path:
        """Write one interactive page that works offline: incidents, a map, and every series."""
        from oddspan.report.detection.fleet import write_fleet

        return write_fleet(self, path)

    def __repr__(self) -> str:
        return f"<Results of {len(self.groups):,} series: {counted(len(self.events), 'event')}>"
