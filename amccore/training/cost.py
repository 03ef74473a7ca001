"""The size and arithmetic of a network."""

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from amccore.contract import Cost
from amccore.training.predictor import Adapter


def network_cost(module: nn.Module, adapter: Adapter, batch: Tensor) -> Cost:
    """MACs are those of convolutions and matrix products. `module.auxiliary` only serves training."""
    module.eval()
    # Fused recurrent layers and attention would hide their products from the counter.
    with (
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None, fp32_precision=None),
        torch.backends.cudnn.flags(enabled=False),
        sdpa_kernel(SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):
        adapter(module, batch)
    used = (p for name, p in module.named_parameters() if not name.startswith("auxiliary."))
    return Cost(sum(p.numel() for p in used), counter.get_total_flops() // (2 * len(batch)))
