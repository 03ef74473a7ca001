"""The rows of the predictions table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import safetensors.numpy

from study.tables.arrow import beside


def prediction_rows(
    scores: pa.Table, row: int, classes: Sequence[str], content: bytes | None
) -> pa.Table:
    """One for each frame in a predictions file, beside that `row` of `scores`."""
    none = {
        "labels": np.empty(0, int),
        "predicted": np.empty(0, int),
        "probabilities": np.empty((0, 1), "f"),
    }
    kept = safetensors.numpy.load(content) if content else none
    names, probabilities = pa.array(classes, pa.string()), kept["probabilities"].astype(float)
    frames, width = probabilities.shape
    own = {
        "frame": np.arange(frames),
        "true_class": names.take(kept["labels"]),
        "predicted_class": names.take(kept["predicted"]),
        "confidence": probabilities.max(1),
        "probabilities": pa.ListArray.from_arrays(
            np.arange(frames + 1) * width, probabilities.ravel()
        ),
    }
    return beside(scores.take(np.full(frames, row)), pa.table(own))
