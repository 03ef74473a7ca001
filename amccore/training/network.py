"""The training loop that every network shares."""

import math
import time
from collections.abc import Callable, Iterator

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from amccore.contract import Cost, Diverged, Epoch, Examples, Task, Validation
from amccore.evaluation.scoring import accuracy
from amccore.features import IMAGES
from amccore.inputs import Inputs
from amccore.parameters import Parameter, Settings
from amccore.signals.condition import Signal
from amccore.training.batches import Feed, as_batch, reflect
from amccore.training.cost import network_cost
from amccore.training.hardware import best_precision
from amccore.training.losses import SupervisedLoss
from amccore.training.seeding import seeded

_WARM_UP_SHARE = 0.05
_VALUES_PER_EVALUATION_BATCH = 2**19


def training_parameters(*, lr: float, batch_size: int = 64) -> tuple[Parameter, ...]:
    """The parameters of the loop, with a network's own defaults."""
    return (
        Parameter("epochs", 20, "passes over the training frames", low=1, high=10_000),
        Parameter("batch_size", batch_size, "frames per step", low=2, high=65_536),
        Parameter("lr", lr, "Adam's learning rate, at its peak", low=0),
        Parameter("schedule", "cosine", "of the learning rate", choices=("cosine", "constant")),
        Parameter("weight_decay", 0.0, "decoupled, as in AdamW", low=0, high=10),
        Parameter("fresh_frames", False, "generate new training frames for each epoch"),
        Parameter("precision", "auto", "of the products", choices=("auto", "float32", "bfloat16")),
    )


REFLECT = Parameter(
    "reflect", False, "mirror training images at random", needs=("features", IMAGES)
)


class Network:
    """A torch module as a `Classifier`.

    The module returns logits or, in training mode, (logits, the logits of its hidden heads).
    Each epoch seeds its own randomness and the learning rate is a function of the step, so neither
    has a state to lose.
    """

    def __init__(
        self,
        make: Callable[[], nn.Module],
        task: Task,
        settings: Settings,
        loss: SupervisedLoss | None = None,
        as_logits: Callable[[Tensor, bool], Tensor] = lambda output, training: output,
    ) -> None:
        """`as_logits` is for a module whose output may be something else, in training mode or not."""
        self._task, self._settings, self.as_logits = task, settings, as_logits
        if settings.get("fresh_frames") and not isinstance(task.signal, Signal):
            raise ValueError("fresh_frames needs generated frames, and a data set has no more")
        with seeded(self._task, "weights"), task.step():
            self.module = make().to(task.device)
        self._loss = (loss or SupervisedLoss()).to(task.device)
        self.precision: str = settings["precision"]
        if self.precision == "auto":
            self.precision = best_precision(task.device, math.prod(task.input_shape))
        self._optimizer: torch.optim.Optimizer | None = None
        self._epochs_done = 0
        self._best_merit = (-math.inf, -math.inf)
        self._best: dict[str, Tensor] = {}

    @property
    def optimizer(self) -> torch.optim.Optimizer:
        # Made on first use: torch's first optimizer takes a second, which planning can do without.
        if self._optimizer is None:
            self._optimizer = torch.optim.AdamW(
                self.module.parameters(),
                lr=self._settings["lr"],
                weight_decay=self._settings["weight_decay"],
                # The fused kernel has no complex numbers.
                fused=not any(weight.is_complex() for weight in self.module.parameters()),
            )
        return self._optimizer

    def fit(self, train: Examples, validation: Validation) -> Iterator[Epoch]:
        feed = Feed(train.inputs, self._task.device)
        labels = torch.tensor(train.labels, device=self._task.device)
        while self._epochs_done < self._settings["epochs"]:
            started = time.perf_counter()
            if self._settings.get("fresh_frames") and self._epochs_done:
                if train.of_epoch is None:
                    raise ValueError("fresh_frames needs examples that have of_epoch")
                del feed
                feed = Feed(train.of_epoch(self._epochs_done).inputs, self._task.device)
            with seeded(self._task, "epoch", self._epochs_done):
                train_loss, train_accuracy = self._train_epoch(feed, labels)
            if not math.isfinite(train_loss):
                raise Diverged(f"the training loss is {train_loss}")
            logits = self.logits(validation.matched.inputs)
            truth = torch.tensor(validation.matched.labels)
            val_loss = nn.functional.cross_entropy(logits.double(), truth).item()
            val_accuracy = (logits.argmax(1) == truth).double().mean().item()
            worst = min((accuracy(self, cell) for cell in validation.others), default=None)
            selecting = worst if validation.select_worst and worst is not None else val_accuracy
            best = (selecting, -val_loss) > self._best_merit
            if best:
                self._best_merit = (selecting, -val_loss)
                self._best = _copied(self.module.state_dict())
            self._epochs_done += 1
            seconds = time.perf_counter() - started
            yield Epoch(
                self._epochs_done,
                train_loss,
                train_accuracy,
                val_loss,
                val_accuracy,
                worst,
                best,
                seconds,
            )
        self.module.load_state_dict(self._best)

    def _train_epoch(self, feed: Feed, labels: Tensor) -> tuple[float, float]:
        self.module.train()
        frames = len(labels)
        # Cutting one short of the end keeps a lone last frame, which batch norm refuses, in company.
        cuts = list(range(self._settings["batch_size"], frames - 1, self._settings["batch_size"]))
        order = torch.randperm(frames)
        rows = order.to(feed.index_device).tensor_split(cuts)
        truths = labels[order.to(labels.device)].tensor_split(cuts)
        totals = torch.zeros(2, dtype=torch.float64, device=labels.device)
        for step, (row, truth) in enumerate(zip(rows, truths, strict=True)):
            progress = (self._epochs_done + (step + 0.5) / len(rows)) / self._settings["epochs"]
            self.optimizer.param_groups[0]["lr"] = self._learning_rate(progress)
            batch = feed.take(row)
            if self._settings.get("reflect"):
                batch = reflect(batch)
            loss, logits = self.gradients(batch, truth)
            self.optimizer.step()
            totals[0] += loss * len(truth)
            totals[1] += (logits.argmax(1) == truth).sum()
        loss_sum, correct = totals.tolist()
        return loss_sum / frames, correct / frames

    def gradients(self, batch: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
        """One pass forth and back; gives the loss and the logits."""
        with self._task.step():
            with self._autocast():
                output = self.module(batch)
            logits, hidden = (output, ()) if isinstance(output, Tensor) else output
            logits = self.as_logits(logits, True)
            loss = self._loss(logits, hidden, truth)
            self.module.zero_grad()
            loss.backward()
        return loss.detach(), logits.detach()

    def _learning_rate(self, progress: float) -> float:
        peak: float = self._settings["lr"]
        if self._settings["schedule"] == "constant":
            return peak
        return peak * min(progress / _WARM_UP_SHARE, (1 + math.cos(math.pi * progress)) / 2)

    @torch.no_grad()
    def logits(self, inputs: Inputs) -> Tensor:
        """float32 (frames, classes), on the CPU."""
        self.module.eval()
        size = max(8, _VALUES_PER_EVALUATION_BATCH // math.prod(inputs.shape[1:]))
        with seeded(self._task, "evaluation"), self._autocast():
            parts = [self._evaluated(inputs[n : n + size]) for n in range(0, len(inputs), size)]
        logits = torch.cat(parts).float().cpu()
        if not logits.isfinite().all():
            raise Diverged("the network's output is not finite")
        return logits

    def _evaluated(self, inputs: np.ndarray) -> Tensor:
        batch = as_batch(torch.tensor(inputs, device=self._task.device))
        with self._task.step():
            # A lone frame goes in twice, since a module that squeezes would lose its batch axis.
            output = self.module(torch.cat([batch, batch]) if len(batch) == 1 else batch)
        return self.as_logits(output, False)[: len(batch)]

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.logits(inputs).argmax(1).numpy()

    def checkpoint(self) -> bytes:
        progress = torch.tensor([self._epochs_done, *self._best_merit], dtype=torch.float64)
        parts = {
            "loop": {"progress": progress},
            "module": self.module.state_dict(),
            "best": self._best,
            "loss": self._loss.state_dict(),
            **{str(n): state for n, state in self.optimizer.state_dict()["state"].items()},
        }
        flat = {f"{part}/{key}": value for part in parts for key, value in parts[part].items()}
        return safetensors.torch.save(_copied(flat))

    def restore(self, checkpoint: bytes) -> None:
        parts: dict[str, dict[str, Tensor]] = {}
        for name, value in safetensors.torch.load(checkpoint).items():
            part, key = name.split("/", 1)
            parts.setdefault(part, {})[key] = value
        done, merit, tie_break = parts.pop("loop")["progress"].tolist()
        self._epochs_done, self._best_merit = int(done), (merit, tie_break)
        self.module.load_state_dict(parts.pop("module"))
        self._best = parts.pop("best")
        self._loss.load_state_dict(parts.pop("loss"))
        # Fused Adam walks memory, so each moment must be laid out as its parameter is.
        weights = list(self.module.parameters())
        state = {
            int(n): {
                key: value if key == "step" else torch.empty_like(weights[int(n)]).copy_(value)
                for key, value in moments.items()
            }
            for n, moments in parts.items()
        }
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": state})

    def save(self) -> bytes:
        return safetensors.torch.save(_copied(self.module.state_dict()))

    def load(self, weights: bytes) -> None:
        self.module.load_state_dict(safetensors.torch.load(weights))

    def cost(self) -> Cost:
        batch = torch.zeros(2, *self._task.input_shape, device=self._task.device)
        with seeded(self._task, "evaluation"), self._task.step():
            return network_cost(self.module, batch)

    def _autocast(self) -> torch.autocast:
        kind = torch.device(self._task.device).type
        return torch.autocast(kind, torch.bfloat16, enabled=self.precision == "bfloat16")


def _copied(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        key: value.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for key, value in tensors.items()
    }
