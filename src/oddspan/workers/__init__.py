"""Running calls in other processes: on this machine or on Dask, under time and memory limits."""

from oddspan.workers.mapping import map_items

__all__ = ["map_items"]
