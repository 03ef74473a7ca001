"""Inputs as the models see them."""

import base64
import io
from collections.abc import Iterator

import numpy as np
import pandas as pd
from PIL import Image

from amccore.features import IMAGES, SAMPLES
from dashboards.figures import spec as s
from dashboards.sources import Study
from study.storage.plan import Arm

_MOST_FIGURES = 4
_SAMPLES_SHOWN = 128
_SIDE = 112


def sample_inputs(study: Study) -> Iterator[s.Figure]:
    """One figure for each kind of input first, and then for further training conditions."""
    finals = study.finals[study.finals["features"].isin([*SAMPLES, *IMAGES])]
    kinds = finals.drop_duplicates(["features", "train"])
    kinds = kinds.iloc[np.argsort(kinds.groupby("features").cumcount(), kind="stable")]
    for arm_id, features in kinds[["arm", "features"]].head(_MOST_FIGURES).to_numpy():
        arm = study.plan.arms[arm_id]
        if (inputs := study.samples(arm)) is not None:
            caption = f"Features {features}, under {arm.train}, at the highest SNR of training."
            yield (_images if inputs.dtype == np.uint8 else _components)(arm, inputs, caption)


def _images(arm: Arm, inputs: np.ndarray, caption: str) -> s.Figure:
    data = pd.DataFrame({"panel": arm.signal.modulations, "url": [_png(image) for image in inputs]})
    inner = {
        "width": _SIDE,
        "height": _SIDE,
        "mark": {"type": "image", "width": _SIDE, "height": _SIDE, "aria": False},
        "encoding": {"url": {"field": "url"}, "x": {"value": _SIDE / 2}, "y": {"value": _SIDE / 2}},
    }
    return s.figure(caption, data, s.panels(data, inner, 8, spacing=4))


def _png(planes: np.ndarray) -> str:
    image, file = Image.fromarray(planes.transpose(1, 2, 0)), io.BytesIO()
    side = image.width * max(1, 2 * _SIDE // image.width)
    image.resize((side, side), Image.Resampling.NEAREST).save(file, "png")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _components(arm: Arm, inputs: np.ndarray, caption: str) -> s.Figure:
    data = pd.DataFrame(
        {"panel": name, "component": component, "sample": n, "value": round(float(value), 3)}
        for name, frame in zip(arm.signal.modulations, inputs, strict=True)
        for component, values in zip("IQ", frame[0], strict=True)
        for n, value in enumerate(values[:_SAMPLES_SHOWN])
    )
    inner = {
        "width": 210,
        "height": 90,
        "mark": {"type": "line", "strokeWidth": 1},
        "encoding": {
            "x": s.number("sample", "Sample", scale={"nice": False}),
            "y": s.number("value", None),
            "color": s.label("component", scale={"range": list(s.COLOURS[:2])}),
        },
    }
    return s.figure(f"{caption} The start of the first antenna.", data, s.panels(data, inner, 4))
