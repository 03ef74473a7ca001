"""One CNN that judges each antenna alone; the antennas' decisions are then averaged or voted on."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from amccore.contract import Task
from amccore.models.layers import Logits, Stride, Width, fitted, scaled
from amccore.models.networks import WithHeads, sample_model

Dropout = Annotated[float, Field(ge=0, lt=1, description="the fraction dropped after each layer")]
Decision = Annotated[Literal["average", "vote"], Field(description="over the antennas")]


class CooperativeCNN(WithHeads):
    def __init__(
        self,
        task: Task,
        width: Width = 1.0,
        stride: Stride = 0,
        decision: Decision = "average",
        dropout: Dropout = 0.1,
    ) -> None:
        super().__init__()
        (rx, _, samples), stride = task.input_shape, fitted(stride, task)
        self.votes, self.head_weights = decision == "vote", [1 / rx] * rx
        first, second, wide, narrow = (scaled(n, width) for n in (128, 64, 256, 128))
        steps = samples // stride + 2

        def after(channels: int) -> list[nn.Module]:
            return [nn.BatchNorm1d(channels), nn.ReLU(inplace=True), nn.Dropout(dropout)]

        self.antenna = nn.Sequential(
            nn.Conv1d(2, first, 16, stride, 8, bias=False),
            *after(first),
            nn.Conv1d(first, second, 8, 1, 4, bias=False),
            *after(second),
            nn.Flatten(),
            nn.Linear(second * steps, wide, bias=False),
            *after(wide),
            nn.Linear(wide, narrow, bias=False),
            *after(narrow),
            Logits(narrow, task.n_classes),
        )

    def forward(self, x: Tensor) -> Tensor | tuple[Tensor, list[Tensor]]:
        each = self.antenna(x.flatten(0, 1)).unflatten(0, x.shape[:2]).float()
        support: Tensor = each.softmax(2).mean(1)
        if self.votes:
            ballots = torch.zeros_like(each).scatter(2, each.argmax(2, keepdim=True), 1)
            # Half a ballot, shared out by the mean probabilities, only breaks ties.
            support = ballots.sum(1) + support / 2
        joint = support.clamp(min=1e-30).log()
        # The network learns from each antenna's own loss, never from the joint decision.
        return (joint.detach(), list(each.unbind(1))) if self.training else joint


MODEL = sample_model(
    "one CNN applied to each antenna, with a joint decision", CooperativeCNN, bfloat16_from=250
)
