"""The models that a plan fits on a dataset, and the hashes of what they depend on."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, get_origin

from oddspan.bench.execution import detection
from oddspan.bench.planning.identity import Identities, digest
from oddspan.bench.planning.jobs import Method
from oddspan.bench.planning.methods import FITTED_PARTS, Pipeline
from oddspan.bench.planning.suites import Suite
from oddspan.core.component import Component
from oddspan.datasets import Dataset
from oddspan.datasets.tsb_ad import TsbAd
from oddspan.pipeline.model import Model
from oddspan.workers.sources import code_of, is_ours

_NOT_IN_A_FIT = ("bench.execution.measures", "explainers", "io", "metrics")


class Variant(NamedTuple):
    """A pipeline's model, with the hash of its threshold rule."""

    pipeline: Pipeline
    model: Model
    rule: str


@dataclass
class Fit:
    """The pipelines that differ only in their rule, so that one fit serves them all."""

    method: Method
    variants: list[Variant]
    on_scored_rows: bool
    """Whether it learns from the whole series, and not from the training part."""


class Fits:
    def __init__(self, pipelines: Sequence[Pipeline], suite: Suite, identities: Identities) -> None:
        self._pipelines, self._suite, self._identities = pipelines, suite, identities
        self.on = functools.lru_cache(1024)(self._on)
        """The fits on a dataset with a seed."""

    def _on(self, dataset: Dataset, seed: int) -> list[Fit]:
        sharing: dict[tuple[str, bool], list[Variant]] = {}
        for pipeline in self._pipelines:
            model = pipeline.model(seed, self._suite, dataset.name)
            whole = isinstance(dataset, TsbAd) and not self._suite.normal_only
            whole = whole and model.parts.detector.unsupervised
            parts = [self._identities.of(getattr(model.parts, role)) for role in FITTED_PARTS]
            holds_out = model.calibrates and not whole
            key = digest(self._code, parts, holds_out, whole, self._suite.normal_only)
            variant = Variant(pipeline, model, self._identities.of(model.parts.threshold))
            sharing.setdefault((key, whole), []).append(variant)
        return [
            Fit(method_of(key, _components(variants)), variants, whole)
            for (key, whole), variants in sharing.items()
        ]

    @functools.cached_property
    def _code(self) -> str:
        return self._identities.of_code([detection], without=_NOT_IN_A_FIT)


def method_of(key: str, components: Sequence[Component]) -> Method:
    """Where to look for the files that some components read."""
    outside = [one for one in components if not is_ours(type(one).__module__)]
    modules = {*code_of(outside, ["oddspan"]).files, *(type(one).__module__ for one in outside)}
    values = (
        one.settings[name]
        for one in components
        for name, hint in one.setting_types().items()
        if get_origin(hint) is not Literal
    )
    paths = set(_paths_among(values))
    return Method(key, tuple(sorted(modules)), tuple(sorted(paths)))


def _components(variants: Sequence[Variant]) -> list[Component]:
    parts = variants[0].model.parts
    rules = {type(one.model.parts.threshold): one.model.parts.threshold for one in variants}
    return [parts.detector, parts.filters, *rules.values()]


def _paths_among(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, dict | list | tuple):
            yield from _paths_among(value.values() if isinstance(value, dict) else value)
        elif isinstance(value, str | Path) and value:
            with suppress(OSError, ValueError, RuntimeError):  # Most text is no path.
                Path(value).expanduser().stat()
                yield str(value)
