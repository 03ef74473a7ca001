"""The noise of a block of frames, of whichever families its condition has."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import scipy  # It imports a subpackage when that is first used.

from amccore.signals.draws import Between, Named, Quantity, is_zero
from amccore.signals.impulses import IMPULSES
from amccore.signals.noise import gamma_noise, tabulated_noise
from amccore.signals.transforms import Block, Key, Step
from amccore.signals.user_steps import Library, UserStep

NOISES = ("ggn", *IMPULSES)


@dataclass(frozen=True)
class Noise(Step):
    """w[n] = r w[n-1] + sqrt(1 - r^2) u[n] at each antenna, where u is white."""

    noise: Named | UserStep
    beta: Quantity
    noise_correlation: Annotated[Quantity, Key(-0.999, 0.999, stress=(0, 0.9))]
    """r."""

    def fill(
        self,
        out: np.ndarray,
        power: np.ndarray,
        block: Block,
        keys: dict[str, Quantity],
        library: Library,
    ) -> None:
        """Write noise of each frame's `power` to complex64 `out`. `keys` has those of the families."""
        rng, exponents = block.stream("noise"), np.full(block.frames, 2.0)
        components = out.view(np.float32).reshape(block.frames, -1)
        if isinstance(self.noise, UserStep):
            for rows, function in self.noise.calls(library, block):
                out[rows] = function(rng, (len(rows), *out.shape[1:]))
        else:
            impulsive = [each for each in block.chosen("family", self.noise) if each[0] in IMPULSES]
            betas = block.drawn("beta", self.beta)
            for _, rows in impulsive:
                betas[rows] = 2
            sampler = gamma_noise if isinstance(self.beta, Between) else tabulated_noise
            sampler(rng, betas, components.shape[1], components)
            power = power / 2
            for name, rows in impulsive:
                family, shape = IMPULSES[name], (len(rows), out[0].size)
                drawn = [block.drawn(key, keys[key])[rows, None] for key in family.declared()]
                variances = family.variances(block.stream(name), shape, *drawn)
                out[rows] *= np.sqrt(variances, out=variances).reshape(-1, *out.shape[1:])
                if name == "stable":
                    exponents[rows] = drawn[0][:, 0]
        components *= np.sqrt(power).astype(np.float32)[:, None]
        if not is_zero(self.noise_correlation):
            _correlate(out, block.drawn("noise_correlation", self.noise_correlation), exponents)


def _correlate(noise: np.ndarray, correlations: np.ndarray, exponents: np.ndarray) -> None:
    """The scales of stable noise add in the power alpha, as those of the others do in squares."""
    gains = (1 - np.abs(correlations) ** exponents) ** (1 / exponents)
    noise[:, :, 1:] *= gains.astype(np.float32)[:, None, None]
    for correlation in np.unique(correlations):
        rows = correlations == correlation
        noise[rows] = scipy.signal.lfilter([1], [1, -correlation], noise[rows])
