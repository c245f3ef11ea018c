"""Rules that turn scores into flags."""

from oddspan.core.registry import Registry
from oddspan.thresholds.base import Threshold

THRESHOLDS: Registry[Threshold] = Registry(
    "threshold",
    Threshold,
    {
        "peaks": "oddspan.thresholds.peaks:Peaks",
        "level": "oddspan.thresholds.level:Level",
        "std": "oddspan.thresholds.spread:Std",
        "mad": "oddspan.thresholds.spread:Mad",
        "iqr": "oddspan.thresholds.spread:Iqr",
        "orion_fixed": "oddspan.thresholds.orion:OrionFixed",
        "orion_dynamic": "oddspan.thresholds.orion:OrionDynamic",
        "orion_percentile": "oddspan.thresholds.percentile:OrionPercentile",
    },
)

__all__ = ["THRESHOLDS", "Threshold"]
