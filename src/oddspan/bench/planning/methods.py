"""From a plan's choices to the detectors and explainers that enter, with their labels."""

import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oddspan.bench.planning.plan import Choice
from oddspan.core.component import Component
from oddspan.core.errors import InputError, unknown_name
from oddspan.core.registry import Registry
from oddspan.detectors import DETECTORS
from oddspan.explainers import EXPLAINERS, Explainer
from oddspan.pipeline.model import Model
from oddspan.pipeline.parts import build_parts
from oddspan.thresholds import THRESHOLDS

OWN_RULE = "default"
"""Among a plan's thresholds, each detector's own."""

_FITTED_ON_SCORED_ROWS = ("orion_fixed", "orion_dynamic", "orion_percentile")


class SharedSettings:
    """A plan's ``settings``. ``KEY`` goes to every taker that has it, ``NAME.KEY`` to one."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = settings
        self._taken: set[str] = set()
        self._valid: set[str] = set()

    def take(self, taker: str, names: Collection[str]) -> dict[str, Any]:
        """The settings among ``names``."""
        keys = {name: name for name in names} | {f"{taker}.{name}": name for name in names}
        found = {key: name for key, name in keys.items() if key in self._settings}
        self._valid.update(names)
        self._taken.update(found)
        return {name: self._settings[key] for key, name in found.items()}

    def leftovers(self) -> "SharedSettings":
        """Those that nothing has taken so far."""
        rest = SharedSettings({k: v for k, v in self._settings.items() if k not in self._taken})
        rest._valid = self._valid
        return rest

    def require_all_taken(self) -> None:
        for key in self._settings.keys() - self._taken:
            raise unknown_name("setting", key, self._valid)


@dataclass(frozen=True)
class Entrant:
    """A choice at one point of its grid."""

    name: Any
    short_name: str
    label: str
    settings: dict[str, Any]


@dataclass(frozen=True)
class Pipeline:
    """A detector with a threshold rule. ``rule`` is empty unless the plan lists rules."""

    detector: Entrant
    rule: str
    settings: dict[str, Any]

    @property
    def label(self) -> str:
        return f"{self.detector.label}+{self.rule}" if self.rule else self.detector.label

    @property
    def labels(self) -> dict[str, str]:
        """Its columns in results."""
        settings = labelled("", self.settings)[1:-1]
        return {"detector": self.detector.label, "threshold": self.rule, "settings": settings}

    def model(self, seed: int, published: Mapping[str, Any]) -> Model:
        """An unfitted model. The user's settings win over a suite's published ones."""
        fitting = SharedSettings(published).take("", _setting_names(self.detector, self.settings))
        settings = fitting | self.settings | {"explainer": None}
        model = Model(self.detector.name, **settings)
        # A setting rebuilds the detector, and an instance that the user gave should stay as it is.
        if model.parts.detector.seed == seed:
            return model
        return Model(self.detector.name, **settings, seed=seed)


def entrants(choices: Iterable[Choice], registry: Registry[Any], folder: Path) -> Iterator[Entrant]:
    """Each choice at each point of its grid. The label shows the values that vary."""
    for choice in choices:
        name = choice.name
        if isinstance(name, str):
            short_name, name = name, located(name, folder)
        else:
            cls = type(name) if isinstance(name, Component) else name
            short_name = registry.name_of(cls).rpartition(":")[2]
        for point in choice.points():
            label = labelled(choice.label or short_name, point)
            yield Entrant(name, short_name, label, choice.settings | point)


def located(name: str, folder: Path) -> str:
    """Let ``module:Class`` and ``file.py:Class`` be found beside the plan."""
    module, _, attribute = name.rpartition(":")
    if module.endswith(".py") and (folder / module).is_file():
        return f"{folder / module}:{attribute}"
    if module and str(folder) not in sys.path:
        sys.path.append(str(folder))
    return name


def labelled(name: str, settings: Mapping[str, Any]) -> str:
    """``name[key=value ...]``"""
    shown = " ".join(f"{key}={value}" for key, value in settings.items())
    return f"{name}[{shown}]" if shown else name


def pipelines_of(
    detectors: Sequence[Choice],
    thresholds: Sequence[Choice],
    published_rules: Mapping[str, str],
    shared: SharedSettings,
    folder: Path,
) -> list[Pipeline]:
    """Every detector with every rule. Building each once checks all names and values."""
    rules = list(entrants(thresholds, THRESHOLDS, folder)) or [Entrant(OWN_RULE, "", "", {})]
    pipelines = []
    for detector in entrants(detectors, DETECTORS, folder):
        for rule in rules:
            settings = detector.settings | shared.take(detector.short_name, ["threshold"])
            if rule.name != OWN_RULE:
                settings["threshold"] = rule.name
            elif detector.short_name in published_rules:
                settings.setdefault("threshold", published_rules[detector.short_name])
            settings |= {f"threshold.{key}": value for key, value in rule.settings.items()}
            settings |= shared.take(detector.short_name, _setting_names(detector, settings))
            _refuse_reserved(settings)
            pipelines.append(Pipeline(detector, rule.label, settings))
            pipelines[-1].model(0, {})
    require_distinct("detector", [pipeline.label for pipeline in pipelines])
    return pipelines


def on_normal_data(pipeline: Pipeline, notes: list[str]) -> Pipeline:
    """Keep out the rules that set their level from the scored rows, anomalies and all."""
    own = pipeline.model(0, {}).parts.threshold
    rule = THRESHOLDS.name_of(type(own))
    if rule not in _FITTED_ON_SCORED_ROWS:
        return pipeline
    reason = f"This suite fits thresholds on normal data only, which {rule} does not do"
    if any(key.startswith("threshold") or key in own.settings for key in pipeline.settings):
        raise InputError(f"{reason}. Give {pipeline.detector.label} the threshold std, mad or iqr.")
    notes.append(f"{reason}, so {pipeline.label} gets iqr.")
    return replace(pipeline, settings=pipeline.settings | {"threshold": "iqr"})


def explainers_of(
    choices: Sequence[Choice], shared: SharedSettings, folder: Path
) -> list[tuple[str, Explainer]]:
    """Every explainer with its label."""
    found = []
    for entrant in entrants(choices, EXPLAINERS, folder):
        plain = EXPLAINERS.make(entrant.name)
        settings = entrant.settings | shared.take(entrant.short_name, plain.settings)
        _refuse_reserved(settings)
        found.append((entrant.label, plain.with_settings(settings)))
    require_distinct("explainer", [label for label, _ in found])
    return found


def require_distinct(kind: str, labels: Iterable[str]) -> None:
    for label, count in Counter(labels).items():
        if count > 1:
            raise InputError(
                f"The {kind} {label} is named {count} times. "
                "To enter it with different settings, give each its own label in a plan."
            )


def _setting_names(detector: Entrant, settings: Mapping[str, Any]) -> list[str]:
    parts = build_parts(detector.name, {**settings, "explainer": None})
    return [
        key
        for role in ("detector", "threshold", "preparation")
        for name in getattr(parts, role).settings
        for key in (name, f"{role}.{name}")
    ]


def _refuse_reserved(settings: Mapping[str, Any]) -> None:
    for key in settings.keys() & {"seed", "detector.seed", "explainer"}:
        option = key.removeprefix("detector.") + "s"
        raise InputError(f"In a benchmark, set {key} with --{option}, or {option} in the plan.")
