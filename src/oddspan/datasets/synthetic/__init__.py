"""Generated series with known anomalies and causes. They need no download."""

from oddspan.datasets.synthetic.suite import showcase

__all__ = ["showcase"]
