"""A network that imitates a victim's scores, so that its gradient can stand in for the victim's.

The idea is that of Papernot et al., "Practical black-box attacks against machine learning", 2017.
"""

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor, nn

from amccore.attacks.victim import Victim, rows_of
from amccore.signals.generation import Frames
from amccore.training.predictor import rival_odds
from amccore.training.seeding import seeded_with

_UNITS = 64
_FREQUENCY = 3.0
"""Of the first layer's sines, in radians for a unit of amplitude."""
_STEPS, _BATCH, _RATE = 400, 32, 1e-2
_LEAST_LOG_PROBABILITY = -15.0
_FRAMES_AT_ONCE = 256
_UNKNOWN_SYMBOL = 4
"""The samples that count as a symbol, where a data set does not say."""


class _Imitator(nn.Module):
    """Scores from the means, over a frame, of learned functions of each symbol's samples."""

    def __init__(self, rx: int, per_symbol: int, classes: int) -> None:
        super().__init__()
        self._per_symbol, values = per_symbol, 2 * rx * per_symbol
        self.first = nn.Linear(values, _UNITS)
        nn.init.normal_(self.first.weight, std=_FREQUENCY / values)
        nn.init.uniform_(self.first.bias, -torch.pi, torch.pi)
        self.head = nn.Sequential(
            nn.BatchNorm1d(_UNITS), nn.Linear(_UNITS, 128), nn.SiLU(), nn.Linear(128, classes)
        )

    def forward(self, iq: Tensor) -> Tensor:
        symbols = torch.view_as_real(iq).unfold(2, self._per_symbol, self._per_symbol)
        logits: Tensor = self.head(self.first(symbols.transpose(1, 2).flatten(2)).sin().mean(1))
        return logits


class Surrogate:
    def __init__(self, victim: Victim, frames: Frames, seed: int) -> None:
        """It asks the victim for the scores of these frames, and is told nothing else."""
        starts = range(0, len(frames.iq), _FRAMES_AT_ONCE)
        asked = [victim.scores(rows_of(frames, np.s_[n : n + _FRAMES_AT_ONCE])) for n in starts]
        wanted = np.maximum(log_softmax(np.concatenate(asked), axis=1), _LEAST_LOG_PROBABILITY)
        targets, iq = torch.tensor(wanted, dtype=torch.float32), torch.tensor(frames.iq)
        per_symbol = min(frames.samples_per_symbol or _UNKNOWN_SYMBOL, iq.shape[2])
        with seeded_with(seed):
            self._network = _Imitator(iq.shape[1], per_symbol, targets.shape[1])
            optimizer = torch.optim.Adam(self._network.parameters())
            schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, total_steps=_STEPS)
            for rows in torch.randint(len(iq), (_STEPS, _BATCH)):
                optimizer.zero_grad()
                (self._network(iq[rows]) - targets[rows]).var(1).mean().backward()
                optimizer.step()
                schedule.step()
        self._network.eval()

    def gradient(self, frames: Frames) -> np.ndarray:
        """A `Guide`."""
        iq = torch.tensor(frames.iq, requires_grad=True)
        loss = rival_odds(self._network(iq), torch.tensor(frames.labels)).sum()
        return np.ascontiguousarray(torch.autograd.grad(loss, iq)[0].numpy())
