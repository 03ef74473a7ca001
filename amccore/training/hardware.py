"""The fastest arithmetic that the hardware offers."""

import torch

_LEAST_INPUT_FOR_BFLOAT16 = 3 * 128 * 128
"""A network on smaller inputs may lose more to conversions than it gains in products."""


def has_bfloat16(device: str) -> bool:
    """Whether the hardware multiplies in bfloat16, and does not just emulate it."""
    if device != "cpu":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # The environment may hold torch to an older instruction set than the processor's.
    in_use: bool = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return in_use and bool(torch.cpu.get_capabilities().get("avx512_bf16", False))


def bfloat16_always_pays(input_size: int) -> bool:
    """Whether any network gains from bfloat16 on inputs of so many values, if the hardware has it."""
    return input_size >= _LEAST_INPUT_FOR_BFLOAT16


def best_precision(device: str, input_size: int, *, bfloat16_pays: bool = False) -> str:
    """`bfloat16` (mixed; weights stay float32) where that is faster, else `float32`.

    `bfloat16_pays` says that this network is known to gain from it, however small its input.
    """
    pays = bfloat16_pays or bfloat16_always_pays(input_size)
    return "bfloat16" if pays and has_bfloat16(device) else "float32"
