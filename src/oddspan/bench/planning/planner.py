"""Checking a plan whole, and turning it into jobs."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from oddspan.bench.execution.detection import DetectionJob
from oddspan.bench.execution.explanation import ExplanationJob, RootCauseJob
from oddspan.bench.planning.cases import Case
from oddspan.bench.planning.identity import (
    code_digest,
    component_digest,
    digest,
    file_digest,
    is_users_own,
    outside_sources,
)
from oddspan.bench.planning.jobs import Entry, Job
from oddspan.bench.planning.methods import (
    Pipeline,
    SharedSettings,
    explainers_of,
    on_normal_data,
    pipelines_of,
)
from oddspan.bench.planning.plan import Choice, Plan
from oddspan.bench.planning.selection import Selected, Task, require_signals, select
from oddspan.bench.planning.suites import SUITES, WITH_CAUSES, Suite
from oddspan.core.errors import InputError, unknown_name
from oddspan.datasets import SignalSource
from oddspan.metrics.catalog import check_metric_names
from oddspan.pipeline.model import Model

_WHOLE_DATASET = {"true": "all signals", "detected": "all signals, detected"}
"""The signal of an explanation job that spans its dataset, by the ranges that it explains."""

_MOST_KEPT_FITS = 1024


class _Ready(NamedTuple):
    pipeline: Pipeline
    model: Model
    rule: str
    """The hash of its threshold rule."""


class Agenda:
    """Building one raises for any fault in the plan, and reads no signal."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        plan, self.suite_name = _with_suite(plan)
        self.suite = SUITES[self.suite_name]
        self.notes: list[str] = []
        check_metric_names(plan.metrics)
        self._metrics = tuple(sorted({*self.suite.metrics, *plan.metrics}))

        detectors, explainers = _methods(plan, self.suite)
        if plan.ranges == "detected" and not explainers:
            explainers = _choices(["auto"])
        shared = SharedSettings(plan.settings)
        self._explainers = explainers_of(explainers, shared, plan.folder)
        implied = plan.ranges == "detected" or any(e.needs_scorer for _, e in self._explainers)
        named = detectors or _choices(["auto"] if implied else [])
        self._pipelines = pipelines_of(
            named, plan.thresholds, self.suite.published_rules, shared, plan.folder
        )
        if self.suite.normal_only:
            self._pipelines = [on_normal_data(one, self.notes) for one in self._pipelines]

        shared = shared.leftovers()
        datasets = plan.datasets or _choices(self.suite.datasets)
        task: Task = "detection" if plan.ranges == "detected" else "explanation"
        self._to_detect = (
            select(plan, datasets, "detection", shared, self.notes) if detectors else []
        )
        self._to_explain = select(plan, datasets, task, shared, self.notes) if explainers else []
        self.selected = self._to_detect + self._to_explain
        if not self.selected:
            raise InputError("The chosen datasets serve explanation only. Name --explainers.")
        require_signals(plan.signals, self.selected)
        shared.require_all_taken()
        self._file_digest = functools.cache(file_digest)
        self._dataset_digest = functools.cache(component_digest)
        self._fits = functools.lru_cache(_MOST_KEPT_FITS)(self._shared_fits)

    def own_files(self) -> dict[str, Path]:
        """The user's source files that the jobs need, by their path below the import root."""
        parts = [pipeline.model(0, {}).parts for pipeline in self._pipelines]
        components = [
            *(one.dataset for one in self.selected),
            *(explainer for _, explainer in self._explainers),
            *(part for own in parts for part in (own.detector, own.threshold)),
        ]
        sources = (file for one in components for file in outside_sources(one).items())
        return {name: path for name, path in sources if is_users_own(path)}

    def jobs(self) -> Iterator[Job]:
        """All jobs, those on the most data first."""
        for kind, case in self._cases:
            make = self._detection_jobs if kind == "detection" else self._explanation_jobs
            for seed in dict.fromkeys(self.plan.seeds):
                yield from make(case, seed)

    def data_digests(self) -> dict[tuple[str, str], dict[str, str | None]]:
        """By kind and dataset, the hash of each signal on disk: None if the plan leaves it out."""
        found: dict[tuple[str, str], dict[str, str | None]] = {}
        for kind, chosen in (("detection", self._to_detect), ("explanation", self._to_explain)):
            for one in chosen:
                names = [*_WHOLE_DATASET.values(), *(source.name for source in one.present)]
                found[kind, one.label] = dict.fromkeys(names)
        for kind, case in self._cases:
            found[kind, case.dataset] |= self._signals(kind, case)
        return found

    @functools.cached_property
    def _cases(self) -> list[tuple[str, Case]]:
        cases = []
        for one in self._to_detect:
            groups = defaultdict(list)
            for source in one.sources:
                groups[source.group or source.name].append(source)
            cases += [("detection", self._case(one, group)) for group in groups.values()]
        for one in self._to_explain:
            apart = self._ranks_causes(one.dataset.name)
            together = [[source] for source in one.sources] if apart else [one.sources]
            cases += [("explanation", self._case(one, group)) for group in together if group]
        return sorted(cases, key=lambda pair: -pair[1].size)

    def _case(self, one: Selected, sources: Sequence[SignalSource]) -> Case:
        owner = digest(one.dataset.name, self._dataset_digest(one.dataset))
        return Case.of(one.label, sources, owner, self._file_digest)

    def _signals(self, kind: str, case: Case) -> dict[str, str]:
        """The names that a case has in results, each with the hash of its data."""
        if kind == "detection" or self._ranks_causes(case.sources[0].dataset):
            return dict(zip((source.name for source in case.sources), case.digests, strict=True))
        return {_WHOLE_DATASET[self.plan.ranges]: digest(*case.digests)}

    def _ranks_causes(self, dataset: str) -> bool:
        known = dataset in WITH_CAUSES or self.suite_name == "root-cause"
        return known and self.plan.ranges == "true"

    def _shared_fits(self, dataset: str, seed: int) -> dict[str, list[_Ready]]:
        """The pipelines by the hash of their fit, which does not depend on the rule's settings."""
        fits = defaultdict(list)
        for pipeline in self._pipelines:
            published = self.suite.published_settings(pipeline.detector.short_name, dataset)
            model = pipeline.model(seed, published)
            parts = map(component_digest, (model.parts.detector, model.parts.preparation))
            ready = _Ready(pipeline, model, component_digest(model.parts.threshold))
            fits[digest(code_digest(), model.calibrates, *parts)].append(ready)
        return fits

    def _detection_jobs(self, case: Case, seed: int) -> Iterator[Job]:
        for fit, sharing in self._fits(case.sources[0].dataset, seed).items():
            key = digest(fit, case.digests)
            entries = tuple(
                Entry(
                    digest(key, rule, self._metrics, data),
                    "detection",
                    case.dataset,
                    source.name,
                    pipeline.label,
                    seed,
                    data,
                    pipeline.labels | {"application": source.application} | _scaling(source),
                )
                for source, data in zip(case.sources, case.digests, strict=True)
                for pipeline, _, rule in sharing
            )
            rules = {pipeline.label: model.parts.threshold for pipeline, model, _ in sharing}
            protocol = self._metrics, self.suite.normal_only
            yield DetectionJob(key, case, seed, entries, sharing[0].model, rules, *protocol)

    def _explanation_jobs(self, case: Case, seed: int) -> Iterator[Job]:
        first, detected = case.sources[0], self.plan.ranges == "detected"
        kind = RootCauseJob if self._ranks_causes(first.dataset) else ExplanationJob
        [(signal, data)] = self._signals("explanation", case).items()
        labels = {"ranges": self.plan.ranges} | _scaling(first)
        for label, plain in self._explainers:
            explainer = plain if plain.seed == seed else plain.with_settings({"seed": seed})
            models = self._explained_models(first.dataset, seed, explainer.needs_scorer)
            for suffix, (model, identity) in models.items():
                own = component_digest(explainer), kind.__name__
                key = digest(code_digest(), *own, identity, data)
                name = label + suffix
                entry = Entry(key, "explanation", case.dataset, signal, name, seed, data, labels)
                protocol = detected, self.suite.normal_only
                yield kind(key, case, seed, (entry,), explainer, model, *protocol)

    def _explained_models(
        self, dataset: str, seed: int, needs_scorer: bool
    ) -> dict[str, tuple[Model | None, str]]:
        """Each detector whose ranges or score are explained, with its hash, by a label's ending."""
        ready = [(fit, one) for fit, some in self._fits(dataset, seed).items() for one in some]
        if self.plan.ranges == "detected":
            return {
                f" on ranges of {r.pipeline.label}": (r.model, fit + r.rule) for fit, r in ready
            }
        if needs_scorer:
            return {f" of {r.pipeline.detector.label}": (r.model, fit) for fit, r in ready}
        return {"": (None, "")}


def _scaling(source: SignalSource) -> dict[str, str]:
    return {"scaling": getattr(source.owner, "scaling", "")}


def _methods(plan: Plan, suite: Suite) -> tuple[list[Choice], list[Choice]]:
    """The plan's detectors and explainers, or else the suite's. "none" turns one kind off."""
    detectors, explainers = (
        [choice for choice in named if choice.name != "none"]
        for named in (plan.detectors, plan.explainers)
    )
    if not (detectors or explainers):
        detectors = [] if plan.detectors else _choices(suite.detectors)
        explainers = [] if plan.explainers else _choices(suite.explainers)
    if not (detectors or explainers):
        raise InputError("There is nothing to run. Name --detectors or --explainers.")
    return detectors, explainers


def _choices(names: Sequence[str]) -> list[Choice]:
    return [Choice(name=name) for name in names]


def _with_suite(plan: Plan) -> tuple[Plan, str]:
    """The plan with a folder of files as its one dataset, and the name of the suite it runs as."""
    if plan.suite in SUITES:
        if not (plan.datasets or SUITES[plan.suite].datasets):
            raise InputError("The plan names neither a suite nor datasets.")
        return plan, plan.suite
    if not (plan.folder / plan.suite).is_dir():
        raise unknown_name("suite or folder", plan.suite, SUITES)
    folder = Choice(name=str((plan.folder / plan.suite).resolve()))
    return plan.model_copy(update={"datasets": [folder, *plan.datasets]}), "custom"
