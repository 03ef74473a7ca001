"""Applying a torch module to inputs."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from amccore.contract import Diverged, Task
from amccore.inputs import Inputs
from amccore.training.batches import as_batch
from amccore.training.hardware import best_precision, bfloat16_always_pays
from amccore.training.seeding import seeded

_VALUES_PER_EVALUATION_BATCH = 2**19


class Output(NamedTuple):
    logits: Tensor
    hidden: Sequence[Tensor] = ()
    """The logits of the heads on hidden layers."""
    several: Any = None
    """All that a user's module returned, where that is more than the logits."""


class Adapter:
    """How a module is called. This one gives logits, or (logits, hidden heads' logits)."""

    def __call__(self, module: nn.Module, batch: Tensor) -> Output:
        output = module(batch)
        return Output(output) if isinstance(output, Tensor) else Output(*output)


def rival_odds(logits: Tensor, labels: Tensor) -> Tensor:
    """The log-odds against each label. They rise with the cross-entropy, and never level off."""
    others = logits.scatter(1, labels[:, None], -math.inf)
    return others.logsumexp(1) - logits.gather(1, labels[:, None])[:, 0]


class Predictor:
    def __init__(
        self,
        module: nn.Module,
        adapter: Adapter,
        task: Task,
        precision: str,
        *,
        bfloat16_pays: bool = False,
    ) -> None:
        """`bfloat16_pays` says that the module trains faster in bfloat16, however small its input."""
        self.module, self.adapter, self.task = module.to(task.device), adapter, task
        size = math.prod(task.input_shape)
        if precision == "auto":
            precision = best_precision(task.device, size, bfloat16_pays=bfloat16_pays)
        self.precision = precision
        # Scoring small inputs is cheap. In float32 it gives the same numbers on every processor.
        self._scores_in_float32 = bfloat16_pays and not bfloat16_always_pays(size)

    def forward(self, batch: Tensor) -> Output:
        """In the mode that the module is in."""
        with self._autocast():
            return self.adapter(self.module, batch)

    def logits(self, inputs: Inputs) -> Tensor:
        """float32 (frames, classes), on the CPU."""
        return self._in_batches(self._evaluated, inputs)

    def embeddings(self, inputs: np.ndarray) -> np.ndarray:
        """The input of the last linear layer that gives class scores; the scores, if none does."""
        seen: list[Tensor] = []

        def embedded(batch: np.ndarray) -> Tensor:
            seen.clear()
            logits = self._evaluated(batch)
            return seen[-1].reshape(max(len(batch), 2), -1)[: len(batch)] if seen else logits

        with ExitStack() as hooks:
            for layer in self.module.modules():
                if isinstance(layer, nn.Linear) and layer.out_features == self.task.n_classes:
                    hooks.enter_context(
                        layer.register_forward_pre_hook(lambda _, x: seen.extend(x))
                    )
            return self._in_batches(embedded, inputs).numpy()

    def input_gradients(self, inputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """As in evaluation, whatever mode the module is in. They are 0 where it has none."""
        batch = torch.tensor(inputs, device=self.task.device, requires_grad=True)
        was_training, gradients = self.module.training, None
        self.module.eval()
        try:
            # cuDNN's recurrent layers have no backward pass in evaluation.
            with seeded(self.task, "evaluation"), torch.backends.cudnn.flags(enabled=False):
                twice = torch.cat([batch, batch]) if len(batch) == 1 else batch.clone()
                logits = self.forward(twice).logits[: len(batch)]
                loss = rival_odds(logits.float(), torch.tensor(labels, device=batch.device)).sum()
                (gradients,) = torch.autograd.grad(loss, batch, allow_unused=True)
        except RuntimeError as error:
            # These are torch's words where a module hands its input to numpy, or detaches its output.
            if not re.search("requires? grad", str(error)):
                raise
        finally:
            self.module.train(was_training)
        return np.zeros_like(inputs) if gradients is None else gradients.nan_to_num().cpu().numpy()

    @torch.no_grad()
    def _in_batches(self, function: Callable[[np.ndarray], Tensor], inputs: Inputs) -> Tensor:
        self.module.eval()
        size = max(8, _VALUES_PER_EVALUATION_BATCH // math.prod(inputs.shape[1:]))
        # One autocast around all batches converts the weights only once.
        with seeded(self.task, "evaluation"), self._autocast():
            parts = [function(inputs[n : n + size]) for n in range(0, len(inputs), size)]
        outputs = torch.cat(parts).float().cpu()
        if not outputs.isfinite().all():
            raise Diverged("the network's output is not finite")
        return outputs

    def _evaluated(self, inputs: np.ndarray) -> Tensor:
        batch = as_batch(torch.tensor(inputs, device=self.task.device))
        with self.task.step():
            # A lone frame goes in twice, since a module that squeezes would lose its batch axis.
            output = self.forward(torch.cat([batch, batch]) if len(batch) == 1 else batch)
        return output.logits[: len(batch)]

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        return self.logits(inputs).numpy()

    def _autocast(self) -> torch.autocast:
        kind = torch.device(self.task.device).type
        exact = self._scores_in_float32 and not self.module.training
        mixed = self.precision == "bfloat16" and not exact
        return torch.autocast(kind, torch.bfloat16, enabled=mixed)
