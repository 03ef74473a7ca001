"""The likelihood of a frame under each class of a condition, averaged over what it draws."""

import math
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from itertools import product

import numpy as np
import scipy  # It imports a subpackage when that is first used.
import torch
from scipy import special

from amccore.signals.condition import Signal
from amccore.signals.draws import Between, OneOf, Quantity, at_quantiles
from amccore.signals.impulses import IMPULSES, Law
from amccore.signals.modulation import Modulation
from amccore.signals.noise import survival_function

MAX_VECTORS = 256
MAX_HYPOTHESES = 30_000
_LEAST_NOISE_POWER = 1e-10
_CONSTELLATION_EDGE = 1.6
_INNER_BINS, _OUTER_BINS = 56, 40
_VALUES_AT_ONCE = 2**22
_LOG_STEP = 0.08
"""Between the powers of the Gaussian noises that make up an impulsive one."""


def _levels(signal: Signal) -> np.ndarray:
    """Equally likely SNRs, about as far apart as one frame can tell them."""
    step_db = 5 / math.sqrt(signal.rx * signal.frame_shape[1])
    span = signal.level_db.max - signal.level_db.min if isinstance(signal.level_db, Between) else 0
    return _support(signal.level_db, span / min(max(step_db, 0.05), 1))


def _betas(signal: Signal) -> np.ndarray:
    """Equally likely shapes, a tenth apart."""
    return _steps_of(signal.beta, 0.1)


def _steps_of(quantity: Quantity, step: float) -> np.ndarray:
    """Equally likely values, of which a range has one for each `step` in its logarithm."""
    if not isinstance(quantity, Between) or quantity.min == quantity.max:
        return _support(quantity, 0)
    return _support(quantity, math.log(quantity.max / max(quantity.min, quantity.max / 1e6)) / step)


def _shapes(signal: Signal, family: str) -> list[tuple[float, ...]]:
    """The equally likely values of a family's keys."""
    if family not in IMPULSES:
        return [(beta,) for beta in _betas(signal)]
    keys = {key: getattr(signal, key) for key in IMPULSES[family].declared()}
    return list(product(*(_steps_of(v, 0.04 if k == "alpha" else 0.3) for k, v in keys.items())))


def _support(quantity: Quantity, steps: float) -> np.ndarray:
    count = len(quantity.values) if isinstance(quantity, OneOf) else max(1, math.ceil(steps))
    return at_quantiles(quantity, (np.arange(count) + 0.5) / count)


def _noise_powers(signal: Signal, name: str) -> np.ndarray:
    return np.asarray(np.maximum(signal.noise_power(name, _levels(signal)), _LEAST_NOISE_POWER))


def likelihood_for(signal: Signal) -> "PointLikelihood | VectorLikelihood":
    """Raises ValueError for a condition whose likelihood is not known here."""
    found = {name: signal.modulation(name) for name in signal.modulations}
    keyed = {n: m for n, m in found.items() if isinstance(m, Modulation) and m.is_memoryless}
    # Correlated antennas only change the matrix, which it is given.
    steps = [key for key in signal.impairments if key != "antenna_correlation"]
    steps += [step.name for step in signal.user_steps]
    if unknown := [*steps, *(name for name in found if name not in keyed)]:
        raise ValueError(f"it has no likelihood for {unknown[0]}; leave that or this method out")
    bare_points = (signal.rx, signal.samples_per_symbol, signal.channel) == (1, 1, "none")
    if bare_points and all(_folds(each.points) for each in keyed.values()):
        return PointLikelihood(signal)
    return VectorLikelihood(signal)


def _keyed(signal: Signal, name: str) -> Modulation:
    modulation = signal.modulation(name)
    assert isinstance(modulation, Modulation)
    return modulation


def _folds(points: np.ndarray) -> bool:
    """Whether a histogram of |I| and |Q| tells all about frames of this constellation."""
    mirrored = np.concatenate([points.conj(), -points.conj()])
    is_symmetric = np.abs(mirrored[:, None] - points).min(1).max() < 1e-4
    return bool(is_symmetric and np.abs([points.real, points.imag]).max() < _CONSTELLATION_EDGE)


class PointLikelihood:
    """For one antenna, one sample a symbol, no channel and any built-in white noise; ignores order.

    Every constellation is symmetric in I and in Q, so a frame is reduced to a histogram of |I| and
    |Q|. Its log-likelihood is that histogram times a table of the bins' log probabilities.
    """

    def __init__(self, signal: Signal) -> None:
        self._signal = signal
        self._shapes = {family: _shapes(signal, family) for family in signal.names["noise"]}
        sizes = np.array([len(each) for each in self._shapes.values()])
        levels = len(_levels(signal))
        # The families are equally likely, however many shapes each has.
        chances = [signal.names["noise"].count(family) for family in self._shapes] / sizes
        self._priors = np.repeat(np.log(chances / chances.max()), sizes * levels).astype(np.float32)
        count = len(signal.modulations) * len(self._priors)
        if count > MAX_HYPOTHESES:
            raise ValueError(
                f"its classes, SNRs and shapes make {count:,} cases, and the limit is "
                f"{MAX_HYPOTHESES:,}; narrow the ranges, or give them a step"
            )
        widest = max(math.sqrt(_noise_powers(signal, n).max() / 2) for n in signal.modulations)
        inner = np.linspace(0, _CONSTELLATION_EDGE, _INNER_BINS, endpoint=False)
        outer = np.geomspace(_CONSTELLATION_EDGE, _CONSTELLATION_EDGE + 8 * widest, _OUTER_BINS)
        self._edges = np.concatenate([inner, outer, [np.inf]])

    @cached_property
    def _tables(self) -> list[np.ndarray]:
        """For each class, float32 (bins, cases)."""
        laws = {
            family: [IMPULSES[family].law(*keys) for keys in shapes]
            for family, shapes in self._shapes.items()
            if family in IMPULSES
        }
        return [self._table(name, laws) for name in self._signal.modulations]

    def _table(self, name: str, laws: dict[str, list[Law]]) -> np.ndarray:
        chances, powers = self._chances_of(name), _noise_powers(self._signal, name)
        logs: list[np.ndarray] = []
        gaussian = cache(lambda step: chances(2, math.exp(step * _LOG_STEP)))
        for family, shapes in self._shapes.items():
            if family not in laws:
                cases: Iterable[np.ndarray] = (chances(b, p) for (b,), p in product(shapes, powers))
            else:
                steps, weights = _mixtures(laws[family], powers)
                cases = weights @ np.stack([gaussian(step) for step in steps.tolist()])
            logs += [np.log(np.maximum(each, 1e-300)).astype(np.float32) for each in cases]
        return np.stack(logs, axis=1)

    def _chances_of(self, name: str) -> Callable[[float, float], np.ndarray]:
        """Of a sample of this class in each bin, as a function of the noise's beta and power."""
        modulation = _keyed(self._signal, name)
        points = modulation.points
        if modulation.offset:
            points = (points.real[:, None] + 0.5j * (points.imag[:, None] + points.imag)).ravel()
        sizes, which = np.unique(np.abs([points.real, points.imag]).round(6), return_inverse=True)

        def chances(beta: float, power: float) -> np.ndarray:
            components = sum(
                _bin_fractions(beta, (self._edges + sign * sizes[:, None]) / math.sqrt(power / 2))
                for sign in (-1, 1)
            )
            i, q = np.asarray(components)[which]
            return np.asarray(i.T @ q / len(points)).ravel()

        return chances

    def __call__(self, iq: np.ndarray, channels: np.ndarray) -> np.ndarray:
        """(frames, classes), up to a constant a frame."""
        bins, (frames, _, samples) = len(self._edges) - 1, iq.shape
        i, q = (np.searchsorted(self._edges, np.abs(x), "right") - 1 for x in (iq.real, iq.imag))
        histograms = scipy.sparse.csr_array(
            (np.ones(iq.size, np.float32), (i * bins + q).ravel(), np.arange(frames + 1) * samples),
            shape=(frames, bins**2),
        )
        histograms.sum_duplicates()
        return np.stack(
            [special.logsumexp(histograms @ each + self._priors, axis=1) for each in self._tables],
            1,
        )


def _mixtures(laws: list[Law], powers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each law at each power as a mix of Gaussian noises, whose powers are exp(steps * `_LOG_STEP`).

    Returns the steps, and their weights as (cases, steps). A variance is shared by its two neighbours.
    """
    cases, steps, weights = [], [], []
    for case, ((variances, chances), power) in enumerate(product(laws, powers)):
        places = np.log(variances * power)[chances > 0] / _LOG_STEP
        below = np.floor(places)
        steps += [below, below + 1]
        weights += [chances[chances > 0] * part for part in (below + 1 - places, places - below)]
        cases.append(np.full(2 * len(places), case))
    distinct, columns = np.unique(np.concatenate(steps), return_inverse=True)
    mixes = scipy.sparse.coo_array((np.concatenate(weights), (np.concatenate(cases), columns)))
    return distinct, mixes.toarray()


def _bin_fractions(beta: float, edges: np.ndarray) -> np.ndarray:
    """The fraction of unit noise between successive edges, exact also far out in either tail."""
    tails = survival_function(beta, np.abs(edges))
    low, high = tails[:, :-1], tails[:, 1:]
    straddles = (edges[:, :-1] < 0) & (edges[:, 1:] > 0)
    return np.asarray(np.where(straddles, 1 - low - high, np.abs(low - high)))


class VectorLikelihood:
    """For Gaussian noise, rectangular pulses and a known channel: sums over all symbol vectors."""

    def __init__(self, signal: Signal) -> None:
        if set(_betas(signal)) != {2} or signal.noise != "ggn" or signal.pulse != "rect":
            raise ValueError(
                "with a channel, several antennas, several samples a symbol or a constellation that is "
                "not symmetric in I and Q, it needs noise ggn, beta 2 and pulse rect; change those, or "
                "leave this method out"
            )
        self._signal, self._vectors = signal, []
        for name in signal.modulations:
            modulation = _keyed(signal, name)
            if modulation.offset or len(modulation.points) ** signal.tx > MAX_VECTORS:
                raise ValueError(
                    f"here it needs symbols that do not overlap, and {MAX_VECTORS} symbol vectors at "
                    f"most, which rules out {name} with tx {signal.tx}; leave that or this method out"
                )
            vectors = np.array(list(product(modulation.points, repeat=signal.tx)), np.complex128)
            self._vectors.append(torch.from_numpy(vectors))

    def __call__(self, iq: np.ndarray, channels: np.ndarray) -> np.ndarray:
        """(frames, classes), up to a constant a frame."""
        signal = self._signal
        if signal.channel == "none":
            channels = np.broadcast_to(np.eye(signal.rx), channels.shape)
        symbols = signal.symbols // signal.tx
        size = max(1, _VALUES_AT_ONCE // (symbols * MAX_VECTORS))
        parts = [
            self._of(
                *(torch.tensor(x[n : n + size], dtype=torch.complex128) for x in (iq, channels))
            )
            for n in range(0, len(iq), size)
        ]
        return torch.cat(parts).numpy()

    def _of(self, iq: torch.Tensor, channels: torch.Tensor) -> torch.Tensor:
        signal, held = self._signal, self._signal.samples_per_symbol
        samples = iq.unflatten(2, (-1, held))
        means = samples.mean(3)
        # What varies within a symbol is pure noise, and tells of its power.
        within = (samples - means[..., None]).abs().square().sum((1, 2, 3))
        received = torch.view_as_real(means.transpose(1, 2)).flatten(2)
        classes = []
        for name, vectors in zip(signal.modulations, self._vectors, strict=True):
            expected = torch.view_as_real(vectors @ channels.transpose(1, 2)).flatten(2)
            distances = held * torch.cdist(received, expected).square()
            least = distances.amin(2, keepdim=True)
            excess, unexplained = (distances - least).float(), within + least.sum((1, 2))
            cases = [
                (excess / -power).clamp_(min=-80).exp_().mean(2).double().log().sum(1)
                - unexplained / power
                - iq[0].numel() * math.log(power)
                for power in _noise_powers(signal, name)
            ]
            classes.append(torch.stack(cases).logsumexp(0))
        return torch.stack(classes, 1)
