"""Quantities of a condition that are drawn anew for each frame."""

import math
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from amccore.streams import random_bits, stream


class OneOf(BaseModel):
    """Each frame takes one of `values`, all equally likely."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    values: tuple[float, ...] = Field(min_length=1)

    def __str__(self) -> str:
        """
        >>> str(OneOf(values=(1, 2, 5))), str(OneOf(values=range(-10, 11, 2)))
        ('{1,2,5}', '{-10,-8,..,10}')
        """
        if len(self.values) > 4 and len(set(np.diff(self.values).round(9))) == 1:
            return f"{{{self.values[0]:g},{self.values[1]:g},..,{self.values[-1]:g}}}"
        return "{" + ",".join(f"{value:g}" for value in self.values) + "}"


class Between(BaseModel):
    """Each frame takes a value uniform from `min` to `max`, or uniform in its logarithm."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    min: float
    max: float
    log: bool = False

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError("min is above max; swap them")
        if self.log and self.min <= 0:
            raise ValueError("a log range needs min above 0")
        return self

    def __str__(self) -> str:
        return f"{self.min:g}..{self.max:g}" + (" log" if self.log else "")


class OneName(BaseModel):
    """Each frame takes one of these names, such as those of noises, all equally likely."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    values: tuple[str, ...] = Field(min_length=1)

    def __str__(self) -> str:
        return "{" + ",".join(self.values) + "}"


Quantity = float | OneOf | Between
Named = str | OneName
Drawn = OneOf | Between | OneName


def names_of(named: Named) -> tuple[str, ...]:
    """Those that a frame can take."""
    return named.values if isinstance(named, OneName) else (named,)


def bounds(quantity: Quantity) -> tuple[float, float]:
    """The least and the greatest value that a frame can take."""
    if isinstance(quantity, OneOf):
        return min(quantity.values), max(quantity.values)
    if isinstance(quantity, Between):
        return quantity.min, quantity.max
    return quantity, quantity


def is_zero(quantity: Quantity) -> bool:
    return bounds(quantity) == (0, 0)


def at_quantiles(quantity: Quantity, fractions: np.ndarray) -> np.ndarray:
    """The values that uniform numbers in [0, 1) stand for."""
    if isinstance(quantity, OneOf):
        return np.asarray(np.array(quantity.values)[(fractions * len(quantity.values)).astype(int)])
    if not isinstance(quantity, Between):
        return np.full(fractions.shape, quantity)
    if quantity.log:
        return np.asarray(quantity.min * np.exp(fractions * math.log(quantity.max / quantity.min)))
    return np.asarray(quantity.min + fractions * (quantity.max - quantity.min))


def median(quantity: Quantity) -> float:
    if isinstance(quantity, OneOf):
        return sorted(quantity.values)[len(quantity.values) // 2]
    return float(at_quantiles(quantity, np.array([0.5]))[0])


def per_frame(quantity: Quantity, frames: int, *purpose: str | int) -> np.ndarray:
    """Each frame's value, from the stream for `purpose`."""
    if isinstance(quantity, float):
        return np.full(frames, quantity)
    return at_quantiles(quantity, random_bits(stream(*purpose), frames, np.uint32) / 2**32)
