"""Taking a GPU into use."""

import os
import warnings

import torch

_RESERVED_FOR_CONTEXTS = 0.1
"""The fraction of a shared card's memory that is left to CUDA itself, in each of its processes."""
_WHEELS = "https://download.pytorch.org/whl"


class UnusableCard(RuntimeError):
    """The message gives the cause and the fix."""


def claim_card(fraction: float) -> str:
    """Prove the card with a kernel, and keep this process to a `fraction` of its memory.

    Returns the device. Call it before anything else uses CUDA.
    """
    # cuBLAS reads this as it starts, and repeats its results only with a fixed workspace.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            # A card that the build has no kernels for fails only when one is launched.
            torch.ones(2, device="cuda").sum().item()
        except (RuntimeError, AssertionError) as error:
            causes = [str(error), *(str(each.message) for each in caught or ())]
            first_lines = (each.strip().partition("\n")[0] for each in causes)
            raise UnusableCard(f"{'; '.join(first_lines)}. {_wheel_advice()}") from None
    if fraction < 1:
        torch.cuda.set_per_process_memory_fraction(fraction * (1 - _RESERVED_FOR_CONTEXTS))
    # An operation that has no deterministic kernel still runs, with a warning in the log.
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    # Otherwise convolutions in "float32" would keep only ten bits of their mantissas.
    torch.backends.cudnn.allow_tf32 = False
    return "cuda"


def _wheel_advice() -> str:
    release = torch.__version__.partition("+")[0]
    return (
        f"This is torch {torch.__version__}. With an NVIDIA driver of 580 or later, install "
        f"`pip install torch=={release}+cu130 --extra-index-url {_WHEELS}/cu130`; with an older "
        "driver, or a V100 or older card, write cu126 in both places"
    )


def free_memory() -> float:
    """The bytes that this process may still take on its card."""
    free, total = torch.cuda.mem_get_info()
    allowed = total * torch.cuda.get_per_process_memory_fraction()
    return float(min(free + torch.cuda.memory_reserved(), allowed) - torch.cuda.memory_allocated())
