"""The default explainer: rank all channels, then say what is wrong with the few that matter."""

import itertools
from dataclasses import replace

import numpy as np

from oddspan.core.component import PositiveInt
from oddspan.core.types import Floats
from oddspan.explainers.auto.departure import SOME_SUPPORT
from oddspan.explainers.auto.findings import (
    WEAK_SUPPORT,
    Finding,
    absence,
    change,
    level,
    plain,
    stillness,
)
from oddspan.explainers.auto.ranking import Ranking, rank
from oddspan.explainers.auto.relation import relation
from oddspan.explainers.auto.scene import FLOOR, Scene
from oddspan.explainers.auto.shape import shape
from oddspan.explainers.base import Anomaly, Explainer, Explanation
from oddspan.explainers.rules import Condition, Rule

_ABRUPT = 3.0
"""A channel that moves this many times faster than usual is named, even if it has done so before."""
_BETTER = 0.1
"""The support that a relation must add to what its two channels show alone."""
_WEAK_SHARE = 0.1
"""The share of the top weight that a finding needs if it is not clear. Slow drift has less."""
_NEAR_SUPPORT, _NEAR_MERIT = 0.7, 0.25
"""The shares of the best finding's support and merit that a further finding needs."""
_POWER = 0.3
_MOST_RELATED, _MOST_SHAPES = 128, 32


class Auto(Explainer):
    """Names up to ``most_channels`` channels, each with a condition and a sentence."""

    most_channels: PositiveInt = 3

    def explain(self, anomaly: Anomaly) -> Explanation:
        scene = Scene.of(anomaly)
        ranking = rank(scene)
        findings = self._leading(_findings(scene, ranking, self.most_channels > 1), ranking.shares)
        conditions = [finding.condition for finding in findings]
        columns = tuple(column for condition in conditions for column in condition.columns)
        yardsticks = tuple(column for finding in findings for column in finding.yardsticks)
        blamed = [column for column in columns if column not in yardsticks]
        weights = ranking.shares.copy()
        weights[blamed] = 1 + np.arange(len(blamed), 0, -1) / len(blamed)
        ranges = {
            scene.names[column]: usual
            for finding in findings
            for column in finding.condition.columns
            if (usual := finding.usual or scene.usual_range(column))
        }
        sentence = "; ".join(finding.phrase for finding in findings)
        rule = _best_rule(scene, conditions)
        return Explanation(anomaly.channels, weights, columns, sentence, rule, ranges, yardsticks)

    def _leading(self, findings: list[Finding], shares: Floats) -> list[Finding]:
        """The best finding, and those nearly as good, while they fit in ``most_channels``."""

        def merit(finding: Finding) -> float:
            # Fit comes first. Distance and weight settle near ties, which keeps the choice stable.
            share = shares[list(finding.condition.columns)].max() + FLOOR
            return finding.support * (max(finding.distance, 0) * share) ** _POWER

        best, *others = sorted(findings, key=merit, reverse=True)
        chosen, used = [best], set(best.condition.columns)
        for finding in others if best.clear else ():
            columns = set(finding.condition.columns)
            if (
                not columns & used
                and len(columns | used) <= self.most_channels
                and finding.support >= _NEAR_SUPPORT * best.support
                and merit(finding) >= _NEAR_MERIT * merit(best)
            ):
                chosen.append(finding)
                used |= columns
        return chosen


def _findings(scene: Scene, ranking: Ranking, pairs: bool) -> list[Finding]:
    """The clear findings; else an unusual shape; else weak ones; else a plain statement."""
    clear: dict[int, Finding] = {}
    abrupt, weak = [], []
    for column in ranking.shortlist.tolist():
        own = level(scene, column) or absence(scene, column)
        if own is None:
            continue
        found = own if own.clear else stillness(scene, column) or change(scene, column) or own
        if found.clear:
            clear[column] = found
        elif ranking.abruptness[column] >= _ABRUPT:
            found = max(own, found, key=lambda finding: finding.support)
            abrupt.append(replace(found, support=max(found.support, SOME_SUPPORT), clear=True))
        elif own.support >= WEAK_SUPPORT and ranking.shares[column] >= _WEAK_SHARE:
            weak.append(own)
    findings = [*clear.values(), *abrupt]
    if pairs and (pair := relation(scene, ranking.order[:_MOST_RELATED])):
        alone = [clear[column].support for column in pair.condition.columns if column in clear]
        if pair.support > max(alone, default=0) + _BETTER:
            findings.append(pair)
    if not findings and (unlike := shape(scene, ranking.order[:_MOST_SHAPES])):
        return [unlike]
    return findings or weak or [plain(scene, ranking.order)]


def _best_rule(scene: Scene, conditions: list[Condition]) -> Rule:
    """Any one of the conditions, any two of them, or all: whichever fits best."""
    counts = sorted({1, min(2, len(conditions)), len(conditions)})
    rules = [Rule(tuple(itertools.combinations(conditions, count))) for count in counts]
    if len(rules) == 1:
        return rules[0]
    return max(rules, key=lambda rule: rule.accuracy(scene.normal.T, scene.rows.T)[2])
