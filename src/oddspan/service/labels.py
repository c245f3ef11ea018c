"""Labels that Prometheus and Alertmanager accept, made from users' names."""

import re
from collections.abc import Mapping

from oddspan.core.text import printable
from oddspan.io.files.monitoring import METRIC


def merged_labels(ours: Mapping[str, str], theirs: Mapping[str, str]) -> dict[str, str]:
    """Both sets. A name of theirs that is taken gets ``exported_`` in front, as in a scrape."""
    labels = {name: printable(value) for name, value in ours.items()}
    for given, value in theirs.items():
        name = "metric" if given == METRIC else re.sub(r"\W", "_", given, flags=re.ASCII)
        if not re.match(r"_?[A-Za-z]", name):
            name = f"label_{name}"
        while name in labels:
            name = f"exported_{name}"
        labels[name] = printable(value)
    return {name: value for name, value in labels.items() if value}
