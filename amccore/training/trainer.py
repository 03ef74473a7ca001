"""The training loop that every network shares, assembled from a loss, an optimizer and a schedule."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from amccore.contract import Diverged, Epoch, Examples, Validation
from amccore.features import IMAGES
from amccore.parameters import Needs
from amccore.training.batches import Feed, reflect
from amccore.training.checkpoints import Progress, copied
from amccore.training.memory import reusing_memory
from amccore.training.optimizers import SCHEDULES, MakeOptimizer
from amccore.training.predictor import Predictor
from amccore.training.seeding import seeded


@dataclass(frozen=True)
class Loop:
    """The settings of the loop itself."""

    reflect: Annotated[
        bool, Needs("features", IMAGES), Field(description="mirror training images at random")
    ] = False
    epochs: Annotated[
        int, Field(ge=1, le=10_000, description="passes over the training frames")
    ] = 20
    batch_size: Annotated[int, Field(ge=2, le=65_536, description="frames per step")] = 64
    lr: Annotated[float, Field(ge=0, description="the learning rate, at its peak")] = 1e-3
    schedule: Annotated[
        Literal["cosine", "constant"], Field(description="of the learning rate")
    ] = "cosine"
    fresh_frames: Annotated[
        bool, Field(description="generate new training frames for each epoch")
    ] = False
    precision: Annotated[
        Literal["auto", "float32", "bfloat16"],
        Field(description="the data type of matrix products"),
    ] = "auto"
    patience: Annotated[
        int, Field(ge=0, description="stop after so many epochs without a better one; 0 for never")
    ] = 0


class Trainer:
    """Each epoch seeds its own randomness, and the learning rate is a function of the step, so a
    checkpoint needs the state of neither.
    """

    def __init__(
        self, network: Predictor, loop: Loop, loss: nn.Module, make_optimizer: MakeOptimizer
    ) -> None:
        """`loss` takes an `Output` and the labels. Any weights of its own are trained too."""
        self._network, self._task, self._loop = network, network.task, loop
        self.loss = loss.to(self._task.device)
        self._weights = [*network.module.parameters(), *self.loss.parameters()]
        self._make_optimizer = make_optimizer
        self._peak_rates: list[float] = []
        self.progress = Progress()

    @cached_property
    def optimizer(self) -> torch.optim.Optimizer:
        # Made on first use: torch's first optimizer takes a second, which planning can do without.
        with seeded(self._task, "optimizer"):
            optimizer = self._make_optimizer(list(self._weights), self._loop.lr)
        self._peak_rates = [group["lr"] for group in optimizer.param_groups]
        return optimizer

    def fit(self, train: Examples, validation: Validation) -> Iterator[Epoch]:
        """Train the epochs that are left, and end with the best one's weights in the module."""
        with reusing_memory():
            yield from self._epochs(train, validation)
        self._network.module.load_state_dict(self.progress.best_weights)

    def _epochs(self, train: Examples, validation: Validation) -> Iterator[Epoch]:
        progress, feed = self.progress, None
        labels = torch.tensor(train.labels, device=self._task.device)
        while progress.epochs < self._loop.epochs and not self._is_out_of_patience():
            started = time.perf_counter()
            with seeded(self._task, "epoch", progress.epochs):
                if train.of_epoch is not None:
                    del feed  # Its inputs need not be in memory beside the next ones.
                    feed = Feed(train.of_epoch(progress.epochs).inputs, self._task.device)
                feed = feed or Feed(train.inputs, self._task.device)
                train_loss, train_accuracy = self._train_epoch(feed, labels)
            if not math.isfinite(train_loss):
                raise Diverged(f"the training loss is {train_loss}")
            val_loss, val_accuracy = self._validated(validation.matched)
            worst = min((self._validated(cell)[1] for cell in validation.others), default=None)
            selecting = worst if validation.select_worst and worst is not None else val_accuracy
            progress.epochs += 1
            if best := (selecting, -val_loss) > progress.best_merit:
                progress.best_merit, progress.best_epoch = (selecting, -val_loss), progress.epochs
                progress.best_weights = copied(self._network.module.state_dict())
            yield Epoch(
                progress.epochs,
                train_loss,
                train_accuracy,
                val_loss,
                val_accuracy,
                worst,
                best,
                time.perf_counter() - started,
            )

    def _is_out_of_patience(self) -> bool:
        return 0 < self._loop.patience <= self.progress.epochs - self.progress.best_epoch

    def _validated(self, examples: Examples) -> tuple[float, float]:
        """The cross-entropy and the accuracy, whatever loss is minimised."""
        logits, truth = self._network.logits(examples.inputs), torch.tensor(examples.labels)
        loss = nn.functional.cross_entropy(logits.double(), truth).item()
        return loss, (logits.argmax(1) == truth).double().mean().item()

    def _train_epoch(self, feed: Feed, labels: Tensor) -> tuple[float, float]:
        self._network.module.train()
        frames, loop = len(labels), self._loop
        # Batch norm needs two frames, so a last batch of one joins the batch before.
        cuts = list(range(loop.batch_size, frames - 1, loop.batch_size))
        order = torch.randperm(frames)
        rows = order.to(feed.index_device).tensor_split(cuts)
        truths = labels[order.to(labels.device)].tensor_split(cuts)
        totals = torch.zeros(2, dtype=torch.float64, device=labels.device)
        for step, (row, truth) in enumerate(zip(rows, truths, strict=True)):
            done = (self.progress.epochs + (step + 0.5) / len(rows)) / loop.epochs
            for group, peak in zip(self.optimizer.param_groups, self._peak_rates, strict=True):
                group["lr"] = peak * SCHEDULES[loop.schedule](done)
            with self._task.step():
                batch = feed.take(row)
                loss, logits = self.gradients(reflect(batch) if loop.reflect else batch, truth)
                self.optimizer.step()
            totals[0] += loss * len(truth)
            totals[1] += (logits.argmax(1) == truth).sum()
        loss_sum, correct = totals.tolist()
        return loss_sum / frames, correct / frames

    def gradients(self, batch: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
        """One forward and backward pass; gives the loss and the logits."""
        output = self._network.forward(batch)
        loss = self.loss(output, truth)
        for weight in self._weights:
            weight.grad = None
        loss.backward()
        return loss.detach(), output.logits.detach()
