"""What is kept of the training data."""

from collections.abc import Sequence

import numpy as np

from oddspan.core.types import Floats

MOST_ROWS = 2**17
MOST_VALUES = 2**22
MOST_PIECES = 16
SHORTEST_PIECE = 2048


def remember(segments: Sequence[Floats]) -> list[Floats]:
    """All the segments if they are small, or else long pieces spread evenly over them."""
    budget = min(MOST_ROWS, MOST_VALUES // segments[0].shape[1])
    if sum(map(len, segments)) <= budget:
        return [segment.copy() for segment in segments]
    length = min(budget, max(budget // MOST_PIECES, SHORTEST_PIECE))
    pieces = [
        piece
        for segment in segments
        for piece in np.array_split(segment, -(-len(segment) // length))
    ]
    count = min(len(pieces), budget // max(map(len, pieces)))
    chosen = np.linspace(len(pieces) - 1, 0, count).round().astype(int)[::-1]
    return [pieces[index].copy() for index in chosen]


def apart_from(values: Floats, pieces: Sequence[Floats]) -> list[Floats]:
    """The pieces without the rows that ``values`` holds too, so that none vouches for itself."""
    kept = []
    for piece in pieces:
        if len(piece) <= len(values):
            if _position(piece, values) is None:
                kept.append(piece)
        elif (start := _position(values, piece)) is None:
            kept.append(piece)
        else:
            kept += [piece[:start], piece[start + len(values) :]]
    return [piece for piece in kept if len(piece)]


def _position(part: Floats, whole: Floats) -> int | None:
    liveliest = np.count_nonzero(np.abs(np.diff(part, axis=0)) > 0, axis=0).argmax()
    column, wanted = whole[:, liveliest].view(np.int64), part[:, liveliest].view(np.int64)
    # Most often the first value is rare, and only the rows after it need to be searched.
    starts = np.flatnonzero(column == wanted[0])
    if not len(starts):
        return None
    found = column[starts[0] : starts[-1] + len(part)].tobytes().find(wanted.tobytes())
    start = int(starts[0]) + found // whole.itemsize
    same = found >= 0 and np.array_equal(whole[start : start + len(part)], part, equal_nan=True)
    return start if same else None
