"""A stand-in for a GPU, whose tensors compute on the CPU but refuse to mix with the CPU's.

They call their device "meta", the only one besides the CPU that every build of torch has. It cannot
show what CUDA's own kernels do; `make test-gpu` is for that.
"""

import warnings
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from unittest.mock import patch

import torch
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = "meta"
_ATEN = torch.ops.aten


class OnCard(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device=DEVICE, **layout
        )
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _computed(operation, args, kwargs or {})

    def tolist(self):
        return self.cpu().tolist()


def _check_devices(operation, tensors):
    """As on CUDA, scalars and the indices into a card's tensor may be on the CPU."""
    indexes_card = operation is _ATEN.index.Tensor and isinstance(tensors[0], OnCard)
    if operation is _ATEN.copy_.default or indexes_card:
        return
    if {isinstance(each, OnCard) for each in tensors if each.ndim or isinstance(each, OnCard)} == {
        True,
        False,
    }:
        raise RuntimeError(f"{operation} got tensors of two devices")


def _computed(operation, args, kwargs):
    tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
    _check_devices(operation, tensors)
    lands_on_card = any(isinstance(each, OnCard) for each in tensors)
    if target := kwargs.get("device"):
        lands_on_card, kwargs = target.type == DEVICE, kwargs | {"device": torch.device("cpu")}
    args, kwargs = tree_map_only(OnCard, lambda each: each.held, (args, kwargs))
    changed = {id(getattr(each, "held", each)): each for each in tensors}

    def placed(result):
        if not (operation._schema.is_mutable and id(result) in changed):
            return OnCard(result) if lands_on_card else result
        if torch.Tag.inplace_view in operation.tags:
            with no_dispatch():
                changed[id(result)].as_strided_(result.shape, result.stride())
        return changed[id(result)]

    return tree_map_only(torch.Tensor, placed, operation(*args, **kwargs))


@dataclass(eq=False)
class Card(TorchDispatchMode):
    """Counts the times that the host has waited for a value."""

    waits: int = 0

    def __post_init__(self):
        super().__init__()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = _computed(operation, args, kwargs or {})
        fetches = operation in (_ATEN._local_scalar_dense.default, _ATEN._to_copy.default)
        self.waits += fetches and isinstance(args[0], OnCard) and not isinstance(result, OnCard)
        return result


@contextmanager
def pretend_card(free_bytes=10**10):
    new, fork, autocast = torch.tensor, torch.random.fork_rng, torch.autocast
    replacements = {
        # torch.tensor would drop the values on their way to "meta".
        "torch.tensor": lambda data, device="cpu", **rest: new(data, **rest).to(device),
        "torch.random.fork_rng": lambda devices: fork([]),
        "torch.autocast": lambda kind, *more, **rest: autocast("cpu", *more, **rest),
        "torch.cuda.is_bf16_supported": lambda including_emulation: False,
        "torch.optim.adam._device_dtype_check_for_fused": lambda weight: None,
        "amccore.training.batches.free_memory": lambda: free_bytes,
    }
    with ExitStack() as stack, warnings.catch_warnings(action="ignore"):
        for name, replacement in replacements.items():
            stack.enter_context(patch(name, replacement))
        yield stack.enter_context(Card())
