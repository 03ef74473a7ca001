"""A torch module as a `Classifier`."""

from collections.abc import Iterator

import safetensors.torch
import torch
from torch import nn

from amccore.contract import Cost, Epoch, Examples, Task, Validation
from amccore.training import checkpoints
from amccore.training.cost import network_cost
from amccore.training.optimizers import MakeOptimizer
from amccore.training.predictor import Adapter, Predictor
from amccore.training.seeding import seeded
from amccore.training.trainer import Loop, Trainer


class Network(Predictor):
    def __init__(
        self,
        module: nn.Module,
        adapter: Adapter,
        task: Task,
        loop: Loop,
        loss: nn.Module,
        make_optimizer: MakeOptimizer,
        *,
        bfloat16_pays: bool = False,
    ) -> None:
        super().__init__(module, adapter, task, loop.precision, bfloat16_pays=bfloat16_pays)
        self.trainer = Trainer(self, loop, loss, make_optimizer)

    def fit(self, train: Examples, validation: Validation) -> Iterator[Epoch]:
        return self.trainer.fit(train, validation)

    def checkpoint(self) -> bytes:
        trainer = self.trainer
        return checkpoints.pack(trainer.progress, self.module, trainer.loss, trainer.optimizer)

    def restore(self, checkpoint: bytes) -> None:
        trainer = self.trainer
        trainer.progress = checkpoints.unpack(
            checkpoint, self.module, trainer.loss, trainer.optimizer
        )

    def save(self) -> bytes:
        return safetensors.torch.save(checkpoints.copied(self.module.state_dict()))

    def load(self, weights: bytes) -> None:
        self.module.load_state_dict(safetensors.torch.load(weights))

    def cost(self) -> Cost:
        batch = torch.zeros(2, *self.task.input_shape, device=self.task.device)
        with seeded(self.task, "evaluation"), self.task.step():
            return network_cost(self.module, self.adapter, batch)
