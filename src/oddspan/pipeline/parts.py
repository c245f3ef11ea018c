"""Building a model's parts from names, and giving each setting to the part that has it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from oddspan.core.component import Component
from oddspan.core.errors import InputError, unknown_name
from oddspan.detectors import DETECTORS, Detector
from oddspan.events.filters import Filters
from oddspan.explainers import EXPLAINERS, Explainer
from oddspan.io import ReadOptions
from oddspan.prepare.preparation import Preparation
from oddspan.thresholds import THRESHOLDS, Threshold

C = TypeVar("C", bound=Component)
DetectorChoice: TypeAlias = str | type[Detector] | Detector


@dataclass
class Parts:
    """A bare setting goes to the first of these that has it; ``part.setting`` names the part."""

    detector: Detector
    threshold: Threshold
    preparation: Preparation
    explainer: Explainer | None
    filters: Filters


def build_parts(detector_choice: DetectorChoice, settings: Mapping[str, Any]) -> Parts:
    """Unfitted parts. Every name and value is checked here, before any work starts."""
    unused = dict(settings)
    threshold_choice = unused.pop("threshold", None)
    explainer_choice = unused.pop("explainer", "auto")

    if isinstance(detector_choice, str):
        # Built once, with its settings: an adapter's default may need a library that is absent.
        named = DETECTORS.get(detector_choice)
        detector = named(**_taken("detector", named, unused))
    else:
        detector = _build("detector", DETECTORS.make(detector_choice), unused)
    if threshold_choice is None:
        threshold_choice = detector.default_threshold()
    threshold = _build("threshold", THRESHOLDS.make(threshold_choice), unused)
    preparation = _build("preparation", Preparation(), unused)
    explainer = None
    if explainer_choice not in (None, "none"):
        explainer = _build("explainer", EXPLAINERS.make(explainer_choice), unused)
    parts = Parts(detector, threshold, preparation, explainer, _build("filters", Filters(), unused))

    for name in unused:
        valid = ["threshold", "explainer", *vars(ReadOptions())]
        for role, part in vars(parts).items():
            prefix = f"{role}." if "." in name else ""
            valid += [prefix + setting for setting in (part.settings if part else ())]
        raise unknown_name("setting", name, set(valid) - {name})
    if detector.causal and preparation.settings != Preparation().settings:
        raise InputError("step, fill and detrend look ahead, so a causal detector cannot use them.")
    return parts


def _build(role: str, part: C, unused: dict[str, Any]) -> C:
    return part.with_settings(_taken(role, type(part), unused))


def _taken(role: str, part: type[Component], unused: dict[str, Any]) -> dict[str, Any]:
    """Take the part's settings out of ``unused``."""
    return {
        name: unused.pop(key)
        for name in part.setting_types()
        for key in (name, f"{role}.{name}")
        if key in unused
    }
