"""How far the channels are from what they predict of each other, as one more channel to judge."""

import numpy as np
from numba import njit

from oddspan.core.types import Floats
from oddspan.detectors.live.memory import SLOW
from oddspan.detectors.live.records import Record, Records

MOST_RELATED = 64
"""The work grows with the square of the channels, so more than this are each judged alone."""

MEMORY_ROWS = 8192.0
FIRST_FIT_ROWS, ROWS_PER_CHANNEL, ROWS_BETWEEN_FITS = 128, 8, 1024

RIDGE = 1e-4
"""Added to each correlation with itself, so that a copy of a channel is no exact prediction."""

USEFUL_SHARE = 0.7
"""A prediction counts if it leaves at most this share of the channel's deviation."""


@njit(error_model="numpy")
def distance(series: Record, channels: Records, pairs: Records) -> float:
    """The largest residual of a channel given the others, in its usual ones. NaN if none counts."""
    largest = np.nan
    for column in range(len(pairs)):
        own = pairs[column, column].weight
        if own:
            residual = 0.0
            for other in range(len(pairs)):
                residual += pairs[column, other].weight * _deviation(channels[other])
            if not abs(residual) <= largest:
                largest, series.blamed = abs(residual), column
                series.prediction[0] = channels[column].last_reading - residual / own
                series.prediction[1] = 1 / own
    return largest


@njit(error_model="numpy")
def learn_products(series: Record, channels: Records, pairs: Records) -> bool:
    """Take a normal row. Returns whether the weights are due to be fitted again."""
    series.related_rows += 1
    pace = 1 / min(series.related_rows, MEMORY_ROWS)
    for column in range(len(pairs)):
        own = _deviation(channels[column])
        for other in range(column + 1):
            pair = pairs[column, other]
            pair.product += (own * _deviation(channels[other]) - pair.product) * pace
    wait = min(series.related_at / 2, ROWS_BETWEEN_FITS)
    first = max(FIRST_FIT_ROWS, ROWS_PER_CHANNEL * len(pairs))
    return series.related_rows >= max(series.related_at + wait, first)


def fitted_weights(products: Floats) -> Floats:
    """For each channel, the weights that give its standardised residual, or zeros."""
    products = np.tril(products) + np.tril(products, -1).T
    scales = np.sqrt(np.diag(products))
    scales[scales == 0] = np.inf
    correlations = products / scales / scales[:, None]
    np.fill_diagonal(correlations, 1 + RIDGE)
    precision = np.linalg.inv(correlations)
    left = np.diag(precision) ** -0.5
    weights: Floats = precision / scales * np.where(left <= USEFUL_SHARE, left, 0)[:, None]
    return weights


@njit(inline="always")
def _deviation(channel: Record) -> float:
    return channel.previous - channel.levels[SLOW]
