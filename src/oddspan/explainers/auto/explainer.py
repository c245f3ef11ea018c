"""The default explainer: rank all channels, then say what is wrong with the few that matter."""

from dataclasses import replace

import numpy as np

from oddspan.core.component import PositiveInt
from oddspan.explainers.auto.departure import SOME_SUPPORT
from oddspan.explainers.auto.findings import (
    WEAK_SUPPORT,
    Finding,
    absence,
    change,
    level,
    plain,
    stuck,
)
from oddspan.explainers.auto.ranking import Ranking, rank
from oddspan.explainers.auto.relation import relation
from oddspan.explainers.auto.scene import FLOOR, Scene
from oddspan.explainers.auto.shape import shape
from oddspan.explainers.base import Anomaly, Explainer, Explanation
from oddspan.explainers.rules import Condition, Rule

_ABRUPT = 3.0
"""A channel that moves this many times faster than usual is named, even if it has before."""
_BETTER = 0.1
"""The support that a relation must add to what its two channels show alone."""
_WEAK_SHARE = 0.1
"""The share of the top weight that a finding needs if it is not clear. Slow drift has less."""
_NEAR_SUPPORT, _NEAR_MERIT = 0.7, 0.25
"""The shares of the best finding's support and merit that a further finding needs."""
_DISTANCE_POWER, _SHARE_POWER = 0.3, 0.6
_MOST_ABRUPT = 10.0
"""Beyond this, abruptness says only that the channel is normally flat."""
_SIMPLER = 0.05
"""The F1 by which another way of joining conditions must beat the most cautious one."""
_MOST_RELATED, _MOST_SHAPES = 128, 32


class Auto(Explainer):
    """Names up to ``most_channels`` channels, each with a condition and a sentence."""

    most_channels: PositiveInt = 3

    @property
    def most_causes(self) -> int:
        return self.most_channels

    def explain(self, anomaly: Anomaly) -> Explanation:
        scene = Scene.of(anomaly)
        ranking = rank(scene)
        findings = self._leading(_findings(scene, ranking, self.most_channels > 1), ranking)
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

    def _leading(self, findings: list[Finding], ranking: Ranking) -> list[Finding]:
        """The best finding, and those nearly as good, while they fit in ``most_channels``."""
        shares = ranking.shares / np.maximum(ranking.abruptness, _MOST_ABRUPT)
        shares = shares / (shares.max() or 1) + FLOOR

        def merit(finding: Finding) -> float:
            # Fit comes first. Distance and weight settle near ties, which keeps the choice stable.
            share = shares[list(finding.condition.columns)].max()
            distance = max(finding.distance, 0)
            return finding.support * distance**_DISTANCE_POWER * share**_SHARE_POWER

        best, *others = sorted(findings, key=merit, reverse=True)
        # A tall spike may lead, but must not crowd out what fits the rest of the rows.
        others.sort(key=lambda finding: finding.support < best.support + 2 * _BETTER)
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
        own = level(scene, column)
        found = own if own and own.clear else _movement(scene, column)
        if found and found.clear:
            clear[column] = found
        elif (own or found) and ranking.abruptness[column] >= _ABRUPT:
            found = max(filter(None, [own, found]), key=lambda finding: finding.support)
            abrupt.append(replace(found, support=max(found.support, SOME_SUPPORT), clear=True))
        elif own and own.support >= WEAK_SUPPORT and ranking.shares[column] >= _WEAK_SHARE:
            weak.append(own)
    findings = [*clear.values(), *abrupt]
    if pairs and (pair := relation(scene, ranking.order[:_MOST_RELATED])):
        alone = [clear[column].support for column in pair.condition.columns if column in clear]
        if pair.support > max(alone, default=0) + _BETTER:
            findings.append(pair)
    if findings:
        return findings
    unlike = shape(scene, ranking.order[:_MOST_SHAPES])
    if weak and not (unlike and unlike.clear):
        return weak
    return [unlike or plain(scene, ranking.order)]


def _movement(scene: Scene, column: int) -> Finding | None:
    if np.isnan(scene.rows[column]).all():
        return absence(scene, column)
    return stuck(scene, column) or change(scene, column)


def _best_rule(scene: Scene, conditions: list[Condition]) -> Rule:
    """The first condition or all the others together, unless any one, or all, fits better."""
    first, *others = conditions
    if not others:
        return Rule(((first,),))
    clauses = [((first,), tuple(others)), tuple(zip(conditions)), (tuple(conditions),)]
    fits = np.array([Rule(way).accuracy(scene.normal.T, scene.rows.T)[2] for way in clauses])
    return Rule(clauses[int(np.argmax(fits >= fits.max() - _SIMPLER))])
