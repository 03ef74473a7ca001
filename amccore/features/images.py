"""Constellation images: uint8 (frames, 3, pixels, pixels), I to the right and Q upwards.

The axes and colour scales are fixed, so that images of different frames can be compared. Samples
of all antennas share one image, and those beyond the axes are not drawn.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import Field

from amccore.features.neighbours import nearest_distances

_POINTS_AT_ONCE, _PIXELS_AT_ONCE = 2**15, 2**17
_ROWS_AT_ONCE = 32
"""Of a smoothing matrix. Few rows have few columns that are not zero."""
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


def _drawn(
    draw: Callable[[np.ndarray, np.ndarray], None],
    iq: np.ndarray,
    pixels: int,
    most: float = math.inf,
) -> np.ndarray:
    """Have `draw` fill black images from points, float32 (2, frames, n), `most` frames at a time."""
    points = np.ascontiguousarray(iq).view(np.float32).reshape(len(iq), -1, 2)
    images = np.zeros((len(iq), 3, pixels, pixels), np.uint8)
    size = max(1, int(min(_POINTS_AT_ONCE / points.shape[1], most)))
    for first in range(0, len(iq), size):
        draw(images[first : first + size], points[first : first + size].transpose(2, 0, 1).copy())
    return images


def _pixel_indices(
    points: np.ndarray, pixels: int, extent: float, planes: int, margin: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat index of each point that is within the axes, and which points those are.

    The index is of the first plane in an array of (frames, planes, pixels, pixels).
    """
    inside = np.abs(points).max(0) < extent
    components = points.reshape(2, -1).compress(inside.ravel(), 1)
    cells = ((components + extent) * (pixels / 2 / extent)).astype(np.int32)
    columns, rows = cells.clip(margin, pixels - 1 - margin)
    firsts = np.repeat(planes * pixels**2 * np.arange(len(inside)), inside.sum(1))
    return firsts + ((pixels - 1 - rows) * pixels + columns), inside


def _dot(pixels: int) -> tuple[int, np.ndarray]:
    """Return a dot's radius and flat pixel offsets. A dot is 1 x 1 below 128 px, 3 x 3 at 224."""
    reach = np.arange(-(pixels // 128), pixels // 128 + 1)
    return pixels // 128, (reach[:, None] * pixels + reach).ravel()


def kd_image(
    iq: np.ndarray, pixels: Pixels = 224, extent: Extent = 2.5, colour_scale: ColourScale = 0.04
) -> np.ndarray:
    """Draw each point in a colour for the distance to its nearest neighbour, the nearer on top.

    `iq` is complex64 (frames, rx, samples), and the result is uint8 (frames, 3, pixels, pixels).
    """
    radius, dot = _dot(pixels)

    def draw(images: np.ndarray, points: np.ndarray) -> None:
        centres, inside = _pixel_indices(points, pixels, extent, 3, radius)
        distances = np.maximum(nearest_distances(points)[inside], 1e-30)
        decades = np.log10(distances / colour_scale) / _COLOUR_DECADES
        shades = (127.5 * (decades.clip(-1, 1) + 1)).astype(np.uint8)
        # Of several values for one pixel, numpy keeps the last.
        order = np.argsort(~shades, kind="stable")
        covered = (centres[order, None] + dot).ravel()
        for plane, colours in enumerate(_PALETTE.take(shades[order], 1)):
            images.ravel()[plane * pixels**2 :][covered] = colours.repeat(len(dot))

    return _drawn(draw, iq, pixels)


def constellation_image(iq: np.ndarray, pixels: Pixels = 224, extent: Extent = 2.5) -> np.ndarray:
    """Draw complex64 (frames, rx, samples) as white points in uint8 (frames, 3, pixels, pixels)."""
    radius, dot = _dot(pixels)

    def draw(images: np.ndarray, points: np.ndarray) -> None:
        images.ravel()[dot[:, None] + _pixel_indices(points, pixels, extent, 3, radius)[0]] = 255
        images[:, 1] = images[:, 2] = images[:, 0]

    return _drawn(draw, iq, pixels)


def density_image(iq: np.ndarray, pixels: Pixels = 224, extent: Extent = 2.5) -> np.ndarray:
    """Draw the density of complex64 (frames, rx, samples) as uint8 (frames, 3, pixels, pixels).

    Each channel smooths the counts along both axes with an exponential kernel of its own width, and
    shows them on a saturating scale.
    """
    pixel = 2 * extent / pixels

    def draw(images: np.ndarray, points: np.ndarray) -> None:
        indices = _pixel_indices(points, pixels, extent, 1)[0]
        counts = np.bincount(indices, minlength=len(images) * pixels**2).astype(np.float32)
        counts /= points.shape[2] * pixel**2
        for channel, decay in enumerate(_DECAYS):
            density = _smoothed(counts.reshape(-1, pixels, pixels), pixel, decay)
            images[:, channel] = 255.5 * density / (density + 0.25)

    return _drawn(draw, iq, pixels, most=_PIXELS_AT_ONCE / pixels**2)


def _smoothed(planes: np.ndarray, pixel: float, decay: float) -> np.ndarray:
    """Filter float32 (frames, pixels, pixels) along both axes, with zeros beyond the edges."""
    bands = _smoothing_bands(planes.shape[1], pixel, decay)
    once, twice = np.empty_like(planes), np.empty_like(planes)
    for outputs, inputs, weights in bands:
        np.matmul(weights, planes[:, inputs], out=once[:, outputs])
    for outputs, inputs, weights in bands:
        np.matmul(once[:, :, inputs], weights.T, out=twice[:, :, outputs])
    return twice


@lru_cache(maxsize=len(_DECAYS))
def _smoothing_bands(
    pixels: int, pixel: float, decay: float
) -> list[tuple[slice, slice, np.ndarray]]:
    """Return the filter's matrix as blocks along its diagonal, each with its rows and columns."""
    reach = int(4 * decay / pixel)
    total = np.exp(-np.abs(np.arange(-reach, reach + 1)) * pixel / decay).sum()
    gaps = np.abs(np.arange(pixels)[:, None] - np.arange(pixels))
    matrix = np.where(gaps <= reach, np.exp(-gaps * pixel / decay) / total, 0)
    bands = []
    for first in range(0, pixels, _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        columns = slice(max(first - reach, 0), rows.stop + reach)
        bands.append((rows, columns, matrix[rows, columns].astype(np.float32)))
    return bands
