"""KD images, beside a KD-tree and a matplotlib scatter."""

from collections.abc import Iterator

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure as Plot
from scipy.spatial import KDTree

from amccore import Signal, generate
from amccore.features.images import kd_image
from amccore.signals.modulation import MODULATIONS
from benchmarks.measuring import Figure, side_by_side


def _scatter(frame: np.ndarray) -> np.ndarray:
    points = frame.view(np.float32).reshape(-1, 2)
    distances = KDTree(points).query(points, k=2)[0][:, 1]
    plot = Plot(figsize=(2.24, 2.24), dpi=100, facecolor="black")
    canvas, axes = (
        FigureCanvasAgg(plot),
        plot.add_axes((0, 0, 1, 1), xlim=(-2.5, 2.5), ylim=(-2.5, 2.5)),
    )
    axes.set_axis_off()
    axes.scatter(*points.T, c=distances, s=4, linewidths=0, norm=LogNorm(0.004, 0.4))
    canvas.draw()
    return np.array(canvas.buffer_rgba())[:, :, :3]


def measure() -> Iterator[Figure]:
    signal = Signal(modulations=list(MODULATIONS)[:8], symbols=1000, ebn0_db={"min": -7, "max": 5})
    iq = generate(signal, 8).iq
    yield side_by_side(
        "KD images, 224 px, beside matplotlib",
        lambda: kd_image(iq, 224, 2.5, 0.04),
        lambda: [_scatter(frame) for frame in iq],
        len(iq),
        at_least=25,
        rounds=5,
    )
