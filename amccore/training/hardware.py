"""The fastest arithmetic that the hardware offers."""

import torch

_LEAST_INPUT_FOR_BFLOAT16 = 3 * 128 * 128
"""On a CPU, smaller inputs lose more to the conversions than they gain in the products."""


def best_precision(device: str, input_size: int) -> str:
    """`bfloat16` (mixed; weights stay float32) where the hardware computes in it, else `float32`."""
    if device == "cpu":
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
        fast = native and input_size >= _LEAST_INPUT_FOR_BFLOAT16
    else:
        fast = torch.cuda.is_bf16_supported(including_emulation=False)
    return "bfloat16" if fast else "float32"
