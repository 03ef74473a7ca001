"""The distance from each point of a frame to its nearest neighbour."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_FIRST_REACH = 1.5
"""In places, over the square root of the number of points. It settles most of a Gaussian cloud."""
_LONGEST_FIRST_REACH = 192
_WIDENING = 3
_MOST_PAIRS = 2**22
"""Beyond this many in one widening, a KD-tree is quicker and takes less memory."""


def nearest_distances(points: np.ndarray) -> np.ndarray:
    """For float32 (2, frames, n) coordinates, return the (frames, n) distances within each frame.

    Most points have their neighbour among the few next to them in the order of I, and no point further
    along can be nearer. The reach is widened for the rest, until that holds for them too.
    """
    _, frames, count = points.shape
    order = (np.argsort(points[0]) + count * np.arange(frames)[:, None]).ravel()
    ordered = points.reshape(2, -1).take(order, 1).reshape(points.shape)
    reach = min(math.ceil(_FIRST_REACH * math.sqrt(count)), _LONGEST_FIRST_REACH)
    squares, beyond = _within_reach(ordered, reach)
    frame, place = np.divmod(np.flatnonzero(squares > beyond), count)
    while len(frame):
        reach *= _WIDENING
        if len(frame) * min(2 * reach, count) > _MOST_PAIRS:
            squares[frame, place] = _by_tree(ordered, frame, place)
            break
        found, beyond = _of_some(ordered, frame, place, reach)
        squares[frame, place] = found
        frame, place = frame[found > beyond], place[found > beyond]
    distances = np.empty(frames * count, np.float32)
    distances[order] = np.sqrt(squares).ravel()
    return distances.reshape(frames, count)


def _within_reach(ordered: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the least squared distance within `reach` places, and the least that any other can have."""
    _, frames, count = ordered.shape
    # The frames lie end to end, kept apart by points at infinity.
    padded = np.full((2, frames, count + reach), np.inf, np.float32)
    padded[:, :, :count] = ordered
    i, q = padded.reshape(2, -1)
    squares, beyond = np.full((2, len(i)), np.inf, np.float32)
    with np.errstate(invalid="ignore"):
        for lag in range(1, reach + 1):
            along, across = i[lag:] - i[:-lag], q[lag:] - q[:-lag]
            along *= along
            across *= across
            across += along
            for ends in (squares[lag:], squares[:-lag]):
                np.minimum(ends, across, out=ends)
        for ends in (beyond[reach:], beyond[:-reach]):
            np.minimum(ends, along, out=ends)
    return squares.reshape(frames, -1)[:, :count], beyond.reshape(frames, -1)[:, :count]


def _of_some(
    ordered: np.ndarray, frame: np.ndarray, place: np.ndarray, reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """As `_within_reach`, for the points at these places of these frames."""
    count = ordered.shape[2]
    width = min(2 * reach + 1, count)
    first = np.clip(place - reach, 0, count - width)
    along, across = (
        sliding_window_view(component, width, axis=1)[frame, first] for component in ordered
    )
    along -= ordered[0, frame, place, None]
    across -= ordered[1, frame, place, None]
    along *= along
    across *= across
    across += along
    across[np.arange(len(frame)), place - first] = np.inf
    before = np.where(first > 0, along[:, 0], np.inf)
    after = np.where(first < count - width, along[:, -1], np.inf)
    return across.min(1), np.minimum(before, after)


def _by_tree(ordered: np.ndarray, frame: np.ndarray, place: np.ndarray) -> np.ndarray:
    # The import takes a tenth of a second, and frames of ordinary length never come here.
    from scipy.spatial import KDTree

    squares = np.empty(len(frame), np.float32)
    for each in np.unique(frame):
        tree = KDTree(ordered[:, each].T, balanced_tree=False, compact_nodes=False)
        asked = ordered[:, each, place[frame == each]].T
        gaps = ordered[:, each, tree.query(asked, k=[2])[1][:, 0]].T - asked
        squares[frame == each] = np.square(gaps).sum(1)
    return squares
