"""A trained network as one ONNX file, which says what it must be fed."""

import io
import json
import logging
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from amccore.features.samples import MOST_OVER_MEDIAN
from amccore.sources.conditions import dummy_frames
from amccore.training.batches import as_batch
from amccore.training.network import Network
from study.errors import BadInput, Stopped
from study.inference.loaded import LoadedClassifier
from study.system import files

_TOLERANCE = 1e-3
"""As a fraction of the largest logit."""


class _Exported(nn.Module):
    """With the scaling of its input, so that a caller cannot forget it."""

    def __init__(self, network: Network, features: str) -> None:
        super().__init__()
        self.module, self.adapter, self.features = network.module, network.adapter, features

    def forward(self, x: Tensor) -> Tensor:
        if self.features == "iq":
            x = x / (2 * x.square().mean((1, 2, 3), keepdim=True)).clamp(min=1e-30).sqrt()
        elif self.features == "iq_median":
            sizes = x.square().sum(2, keepdim=True).sqrt()
            ordered = sizes.flatten(1).sort().values
            median = ordered[:, (ordered.shape[1] - 1) // 2, None, None, None]
            x = x / torch.maximum(median.clamp(min=1e-30), sizes / MOST_OVER_MEDIAN)
        return self.adapter(self.module, as_batch(x)).logits


def export(trained: LoadedClassifier, path: Path) -> float:
    """Returns how far onnxruntime's logits are from torch's. If that is too far, writes nothing."""
    if not isinstance(trained.classifier, Network):
        raise BadInput(f"{trained.run_id} is no network; use it through study.load_classifier")
    network = trained.classifier
    module = _Exported(network, str(trained.settings["features"])).eval()
    inputs = trained.inputs(dummy_frames(trained.signal, 7).iq)
    with torch.no_grad():
        expected = network.adapter(network.module, as_batch(torch.tensor(inputs))).logits.numpy()
    model = _converted(module, torch.tensor(inputs[:2]), trained.run_id)
    onnx.helper.set_model_props(
        model, {k: json.dumps(v) for k, v in _about(trained, inputs).items()}
    )
    content = model.SerializeToString()
    gap = _largest_difference(content, inputs, expected)
    if not gap <= _TOLERANCE * max(1, np.abs(expected).max()):
        raise Stopped(f"onnxruntime's logits differ from torch's by {gap:.3g}; nothing was written")
    files.write(path, content)
    return gap


def _largest_difference(content: bytes, inputs: np.ndarray, expected: np.ndarray) -> float:
    """For one frame and for several, since a graph may have lost or fixed its batch axis."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        found = {n: session.run(None, {"input": inputs[:n]})[0] for n in (1, len(inputs))}
    # onnxruntime's errors have no base class of their own.
    except Exception as error:
        raise BadInput(
            "onnxruntime cannot run the network on batches of every size; if it calls squeeze(), give "
            f"that the axis to remove. Nothing was written ({error})"
        ) from None
    return max(float(np.abs(logits - expected[:n]).max()) for n, logits in found.items())


def _converted(module: nn.Module, example: Tensor, run_id: str) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            program = torch.onnx.export(
                module,
                (example,),
                input_names=["input"],
                output_names=["logits"],
                dynamic_shapes=({0: "frames"},),
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise BadInput(f"torch cannot turn {run_id} into ONNX: {cause}") from None
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    # Each node would carry a traceback with the paths of this machine.
    for node in model.graph.node:
        node.ClearField("metadata_props")
    return model


def _about(trained: LoadedClassifier, inputs: np.ndarray) -> dict[str, Any]:
    signal = trained.signal
    return {
        "classes": trained.classes,
        "recipe": {
            **trained.extractor.recipe,
            "antennas": signal.frame_shape[0],
            "samples": signal.frame_shape[1],
            "samples_per_symbol": signal.samples_per_symbol,
            "unit_power": "signal" if signal.generated else "frame",
            "input_shape": inputs.shape[1:],
            "input_type": str(inputs.dtype),
        },
        "study": trained.study,
        "run": trained.run_id,
    }
