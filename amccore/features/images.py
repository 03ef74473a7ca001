"""Constellation images: uint8 (frames, 3, pixels, pixels), I to the right and Q upwards.

The axes and colour scales are fixed, so that images of different frames can be compared. Samples
of all antennas share one image, and those beyond the axes are not drawn.
"""

from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field
from scipy import ndimage
from scipy.spatial import KDTree

_REACH = 48
_MOST_PAIRS = 400_000
_COLOUR_DECADES = 1.0
"""The colours span this many decades of distance on each side of `colour_scale`."""
_RAMP = np.linspace(0, 1, 256)
_PALETTE = np.round(
    [
        np.interp(_RAMP, (0, 0.5, 1), stops)
        for stops in ((255, 0, 0), (0, 255, 0), (0, 0, 255))  # near: red; far: blue
    ]
).astype(np.uint8)
_DECAYS = (0.03, 0.06, 0.12)
"""Distances, in signal amplitude, over which a point's weight falls to 1/e in each channel."""

Pixels = Annotated[int, Field(ge=16, le=1024, description="side of the image")]
Extent = Annotated[float, Field(ge=0.1, le=100, description="the axes run from -extent to extent")]
ColourScale = Annotated[
    float, Field(ge=1e-4, le=10, description="neighbour distance at mid-scale colour")
]


def _points(iq: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(iq).view(np.float32).reshape(len(iq), -1, 2)


def _pixel_indices(
    points: np.ndarray, pixels: int, extent: float, margin: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The flat index of each point that is within the axes, and which points those are."""
    components = points.T.copy()
    inside = np.abs(components).max(0) < extent
    cells = ((components.compress(inside, 1) + extent) * (pixels / 2 / extent)).astype(np.intp)
    columns, rows = np.minimum(np.maximum(cells, margin), pixels - 1 - margin)
    return (pixels - 1 - rows) * pixels + columns, inside


def _dot(pixels: int) -> tuple[int, np.ndarray]:
    """Return a dot's radius and flat pixel offsets. A dot is 1 x 1 below 128 px, 3 x 3 at 224."""
    reach = np.arange(-(pixels // 128), pixels // 128 + 1)
    return pixels // 128, (reach[:, None] * pixels + reach).ravel()


def nearest_distances(points: np.ndarray) -> np.ndarray:
    """For (n, 2) points, the distance from each to its nearest neighbour.

    Most points have it among the few next to them in the order of I, and no point further along can
    be nearer. The rest are put to a KD-tree or, where building it would cost more, tried against all.
    """
    order = np.argsort(points[:, 0])
    padded = np.full((2, len(points) + 2 * _REACH), np.inf, np.float32)
    padded[:, _REACH:-_REACH] = points.take(order, 0).T
    windows = sliding_window_view(padded, len(points), axis=1)
    gaps = windows - windows[:, _REACH, None]
    along, across = np.square(gaps, out=gaps)
    beyond = np.minimum(along[0], along[-1])
    along += across
    along[_REACH] = np.inf
    squares = along.min(0)
    (unsettled,) = (squares > beyond).nonzero()
    if len(unsettled) * len(points) > _MOST_PAIRS:
        tree = KDTree(windows[:, _REACH].T, balanced_tree=False, compact_nodes=False)
        squares[unsettled] = tree.query(tree.data[unsettled], k=[2])[0][:, 0] ** 2
    else:
        gaps = windows[:, _REACH, None] - windows[:, _REACH, unsettled, None]
        along, across = np.square(gaps, out=gaps)
        along += across
        along[np.arange(len(unsettled)), unsettled] = np.inf
        squares[unsettled] = along.min(1)
    distances = np.empty(len(points), np.float32)
    distances[order] = np.sqrt(squares)
    return distances


def kd_image(
    iq: np.ndarray, pixels: Pixels = 224, extent: Extent = 2.5, colour_scale: ColourScale = 0.04
) -> np.ndarray:
    """Draw each point in a colour for the distance to its nearest neighbour, the nearer on top.

    `iq` is complex64 (frames, rx, samples), and the result is uint8 (frames, 3, pixels, pixels).
    """
    images = np.zeros((len(iq), 3, pixels * pixels), np.uint8)
    radius, dot = _dot(pixels)
    for image, points in zip(images, _points(iq), strict=True):
        centres, inside = _pixel_indices(points, pixels, extent, radius)
        distances = np.maximum(nearest_distances(points)[inside], 1e-30)
        decades = np.log10(distances / colour_scale) / _COLOUR_DECADES
        shades = (127.5 * (decades.clip(-1, 1) + 1)).astype(np.uint8)
        # Of several values for one pixel, numpy keeps the last.
        order = np.argsort(~shades, kind="stable")
        covered = (centres[order, None] + dot).ravel()
        for plane, colours in zip(image, _PALETTE.take(shades[order], 1), strict=True):
            plane[covered] = colours.repeat(len(dot))
    return images.reshape(-1, 3, pixels, pixels)


def constellation_image(iq: np.ndarray, pixels: Pixels = 224, extent: Extent = 2.5) -> np.ndarray:
    """Draw complex64 (frames, rx, samples) as white points in uint8 (frames, 3, pixels, pixels)."""
    images = np.zeros((len(iq), 1, pixels * pixels), np.uint8)
    radius, dot = _dot(pixels)
    for image, points in zip(images, _points(iq), strict=True):
        image[0, _pixel_indices(points, pixels, extent, radius)[0][:, None] + dot] = 255
    return images.repeat(3, axis=1).reshape(-1, 3, pixels, pixels)


def density_image(iq: np.ndarray, pixels: Pixels = 224, extent: Extent = 2.5) -> np.ndarray:
    """Draw the density of complex64 (frames, rx, samples) as uint8 (frames, 3, pixels, pixels).

    Each channel smooths the counts along both axes with an exponential kernel of its own width, and
    shows them on a saturating scale.
    """
    counts = np.empty((len(iq), pixels, pixels), np.float32)
    frames = _points(iq)
    for plane, points in zip(counts, frames, strict=True):
        plane.flat[:] = np.bincount(_pixel_indices(points, pixels, extent)[0], minlength=pixels**2)
    pixel = 2 * extent / pixels
    counts /= frames.shape[1] * pixel**2
    images = np.empty((len(iq), 3, pixels, pixels), np.uint8)
    for channel, decay in enumerate(_DECAYS):
        reach = int(4 * decay / pixel)
        weights = np.exp(-np.abs(np.arange(-reach, reach + 1)) * pixel / decay)
        density = counts
        for axis in (1, 2):
            density = ndimage.correlate1d(density, weights / weights.sum(), axis, mode="constant")
        images[:, channel] = 255.5 * density / (density + 0.25)
    return images
