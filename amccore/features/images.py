"""Constellation images: uint8 (frames, 3, pixels, pixels), I to the right and Q upwards.

The axes and colour scales are fixed, so that images of different frames can be compared. Samples
of all antennas share one image, and those beyond the axes are not drawn.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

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


def _points(iq: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(iq).view(np.float32).reshape(len(iq), -1, 2)


def _pixel_indices(points: np.ndarray, pixels: int, extent: float) -> tuple[np.ndarray, np.ndarray]:
    """The flat index of each point that is within the axes, and which points those are."""
    inside = (np.abs(points[:, 0]) < extent) & (np.abs(points[:, 1]) < extent)
    cells = ((points[inside] + extent) * (pixels / 2 / extent)).astype(np.intp)
    np.minimum(cells, pixels - 1, out=cells)
    return (pixels - 1 - cells[:, 1]) * pixels + cells[:, 0], inside


def _dots(indices: np.ndarray, pixels: int) -> np.ndarray:
    """(points, dot area): the pixels that each point covers; 1 below 128 px, 3 x 3 at 224."""
    reach = np.arange(-(pixels // 128), pixels // 128 + 1)
    rows = np.clip(indices[:, None] // pixels + reach, 0, pixels - 1)
    columns = np.clip(indices[:, None] % pixels + reach, 0, pixels - 1)
    return np.asarray(
        (rows[:, :, None] * pixels + columns[:, None, :]).reshape(len(indices), len(reach) ** 2)
    )


def nearest_distances(points: np.ndarray) -> np.ndarray:
    """For (n, 2) points, the distance from each to its nearest neighbour."""
    tree = KDTree(points, leafsize=12, balanced_tree=False, compact_nodes=False)
    distances = np.empty(len(points))
    # Asking in the tree's own order keeps successive queries in the same leaves.
    distances[tree.indices] = tree.query(tree.data[tree.indices], k=[2])[0][:, 0]
    return distances


def kd_image(iq: np.ndarray, pixels: int, extent: float, colour_scale: float) -> np.ndarray:
    """Each point coloured by the distance to its nearest neighbour; the nearer is drawn on top."""
    images = np.zeros((len(iq), 3, pixels * pixels), np.uint8)
    nearest = np.empty(pixels * pixels, np.uint8)
    for image, points in zip(images, _points(iq), strict=True):
        indices, inside = _pixel_indices(points, pixels, extent)
        distances = np.maximum(nearest_distances(points)[inside], 1e-30)
        decades = np.clip(np.log10(distances / colour_scale) / _COLOUR_DECADES, -1, 1)
        dots = _dots(indices, pixels)
        covered = dots.ravel()
        nearest.fill(255)
        shades = (127.5 * (decades + 1)).astype(np.uint8)
        np.minimum.at(nearest, covered, np.repeat(shades, dots.shape[1]))
        shown = nearest[covered]
        for plane, colours in zip(image, _PALETTE, strict=True):
            plane[covered] = colours.take(shown)
    return images.reshape(-1, 3, pixels, pixels)


def constellation_image(iq: np.ndarray, pixels: int, extent: float) -> np.ndarray:
    """Plain white points."""
    images = np.zeros((len(iq), 1, pixels * pixels), np.uint8)
    for image, points in zip(images, _points(iq), strict=True):
        image[0, _dots(_pixel_indices(points, pixels, extent)[0], pixels)] = 255
    return images.repeat(3, axis=1).reshape(-1, 3, pixels, pixels)


def density_image(iq: np.ndarray, pixels: int, extent: float) -> np.ndarray:
    """Counts that decay with the distance along each axis, at three rates; on a saturating scale."""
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
