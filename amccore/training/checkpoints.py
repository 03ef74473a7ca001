"""The state of a training between two epochs, as safetensors."""

import io
import math
from dataclasses import dataclass, field
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn


@dataclass
class Progress:
    epochs: int = 0
    best_merit: tuple[float, float] = (-math.inf, -math.inf)
    """The accuracy that selects the epoch, and minus the validation loss, which breaks ties."""
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)


def copied(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        key: value.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for key, value in tensors.items()
    }


def pack(
    progress: Progress, module: nn.Module, loss: nn.Module, optimizer: torch.optim.Optimizer
) -> bytes:
    state = optimizer.state_dict()
    tensors: dict[str, dict[str, Tensor]] = {}
    rest: dict[str, Any] = {**state, "state": {}}
    for number, moments in state["state"].items():
        if not (isinstance(number, int) and isinstance(moments, dict)):
            rest["state"][number] = moments
            continue
        for key, value in moments.items():
            if isinstance(value, Tensor):
                tensors.setdefault(str(number), {})[key] = value
            else:
                rest["state"].setdefault(number, {})[key] = value
    torch.save(rest, pickled := io.BytesIO())
    loop = {
        "progress": torch.tensor([progress.epochs, *progress.best_merit], dtype=torch.float64),
        "best_epoch": torch.tensor(progress.best_epoch),
        "optimizer": torch.frombuffer(pickled.getbuffer(), dtype=torch.uint8),
    }
    parts = {
        "loop": loop,
        "module": module.state_dict(),
        "best": progress.best_weights,
        "loss": loss.state_dict(),
        **tensors,
    }
    flat = {f"{part}/{key}": value for part in parts for key, value in parts[part].items()}
    return safetensors.torch.save(_storable(flat))


def _storable(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Copies only what safetensors would refuse: another device or layout, and tied weights."""
    found, storages = {}, set()
    for key, value in tensors.items():
        plain = value.detach().cpu().contiguous()
        found[key] = plain.clone() if plain.untyped_storage().data_ptr() in storages else plain
        storages.add(found[key].untyped_storage().data_ptr())
    return found


def unpack(
    checkpoint: bytes, module: nn.Module, loss: nn.Module, optimizer: torch.optim.Optimizer
) -> Progress:
    """Also puts the others back as they were."""
    parts: dict[str, dict[str, Tensor]] = {}
    for name, value in safetensors.torch.load(checkpoint).items():
        part, key = name.split("/", 1)
        parts.setdefault(part, {})[key] = value
    loop, best = parts.pop("loop"), parts.pop("best")
    module.load_state_dict(parts.pop("module"))
    loss.load_state_dict(parts.pop("loss", {}))
    state = optimizer.state_dict()
    # A checkpoint of format 1 holds only the optimizer's tensors, and no best epoch.
    if "optimizer" in loop:
        state = torch.load(io.BytesIO(loop["optimizer"].numpy().tobytes()), weights_only=True)
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    for number, moments in parts.items():
        restored = {key: _laid_out(value, weights[int(number)]) for key, value in moments.items()}
        state["state"].setdefault(int(number), {}).update(restored)
    optimizer.load_state_dict(state)
    epochs, merit, tie_break = loop["progress"].tolist()
    return Progress(int(epochs), (merit, tie_break), int(loop.get("best_epoch", epochs)), best)


def _laid_out(moment: Tensor, weight: Tensor) -> Tensor:
    """Fused optimizers walk memory, so a moment must be laid out as its weight is."""
    if moment.shape != weight.shape or not moment.ndim:
        return moment
    return torch.empty_like(weight, dtype=moment.dtype).copy_(moment)
