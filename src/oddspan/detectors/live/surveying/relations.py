"""How far the channels are from what they predict of each other, as one more channel to judge."""

import numpy as np

from oddspan.core.types import Bools, Floats
from oddspan.detectors.auto.scoring.relations import fit_relations
from oddspan.detectors.live.memory import DOWN, LEVEL_OF, MEDIUM, SLOW
from oddspan.detectors.live.records import Records
from oddspan.detectors.live.surveying.calibration import UNKNOWN_NOISE
from oddspan.detectors.live.surveying.history import History
from oddspan.detectors.live.surveying.incidents import roles_of, wild_rows
from oddspan.detectors.live.surveying.past import Past
from oddspan.detectors.live.surveying.relearning import relearn

MOST_RELATED = 64
"""The work grows with the square of the channels, so more than this are each judged alone."""

USEFUL_SHARE = 0.7
"""A prediction counts if it leaves at most this share of the channel's deviation."""

RELATION_MARGIN = 1.5
"""Relations that were fitted to past rows hold a little less well for later ones."""


def relate(channels: Records, pairs: Records, histories: list[History], skipped: Bools) -> None:
    """Fit the weights to the rows that are not ``skipped``. The last channel is the distance."""
    channels, own = channels[:-1], channels[-1:]
    table = np.array([one.values(each) for one, each in zip(histories, channels, strict=True)])
    table[channels["has_modes"] | ~channels["started"]] = np.nan
    pairs["weight"], own["started"], own["ratio"] = 0.0, False, 0.0
    if (distances := _fit_weights(channels, pairs, table, skipped)) is None:
        return
    history, distance = histories[0]._replace(readings=distances), own[0]
    distance["amplitude"], distance["former_until"], distance["slope"] = 1.0, 0, 0.0
    roles = roles_of(wild_rows(distances))
    relearn(own, Past.of(distance, history), history, roles, distances, UNKNOWN_NOISE)
    distance["margins"] *= RELATION_MARGIN
    # Only a distance above the usual one is an event.
    distance["floors"][DOWN] = distance["floors"][:, np.array(LEVEL_OF) != SLOW] = np.inf


def _fit_weights(channels: Records, pairs: Records, table: Floats, skipped: Bools) -> Floats | None:
    """From a table of shape (channels, rows). Returns each row's distance, if any."""
    moving = channels["errors"][:, MEDIUM] < channels["errors"][:, SLOW] / 2
    if not (relations := fit_relations(table, skipped, moving, True)):
        return None
    columns, (mean, precision, *_) = relations.columns, relations.distances[1]
    left, spreads = np.diag(precision) ** -0.5, np.sqrt(np.diag(np.linalg.inv(precision)))
    weights = precision / relations.scales * (left * (left <= USEFUL_SHARE * spreads))[:, None]
    if not weights.any():
        return None
    pairs["weight"][np.ix_(columns, columns)] = weights
    anchors = channels["anchor"][columns] = relations.centres + mean * relations.scales
    distances = np.abs(weights @ (table[columns] - anchors[:, None])).max(axis=0)
    return np.where(skipped, np.nan, distances)
