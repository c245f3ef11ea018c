"""Moved to ``oddspan.workers.stages``."""

from oddspan.workers.stages import Stopwatch as Stopwatch
from oddspan.workers.stages import method_seconds as method_seconds
