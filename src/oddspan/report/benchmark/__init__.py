"""What a benchmark run becomes: its page, its exported tables and its diagram."""

from oddspan.report.benchmark.document import write_report

__all__ = ["write_report"]
