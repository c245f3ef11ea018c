"""The reports of a detection: of one series or of a fleet, as a page, a plot or in a notebook."""

from oddspan.report.detection.single import notebook_view, plot_result, write_result

__all__ = ["notebook_view", "plot_result", "write_result"]
