"""One CNN that judges each antenna alone; the antennas' decisions are then averaged or voted on."""

import torch
from torch import Tensor, nn

from amccore.contract import Model, Task
from amccore.models.layers import sample_parameters, scaled
from amccore.parameters import Parameter, Settings
from amccore.training.losses import SupervisedLoss
from amccore.training.network import Network


class CooperativeCNN(nn.Module):
    def __init__(self, samples: int, n_classes: int, settings: Settings) -> None:
        super().__init__()
        self.votes = settings["decision"] == "vote"
        first, second, wide, narrow = (scaled(n, settings["width"]) for n in (128, 64, 256, 128))
        steps = samples // settings["stride"] + 2

        def after(channels: int) -> list[nn.Module]:
            return [nn.BatchNorm1d(channels), nn.ReLU(inplace=True), nn.Dropout(0.5)]

        self.antenna = nn.Sequential(
            nn.Conv1d(2, first, 16, settings["stride"], 8, bias=False),
            *after(first),
            nn.Conv1d(first, second, 8, 1, 4, bias=False),
            *after(second),
            nn.Flatten(),
            nn.Linear(second * steps, wide, bias=False),
            *after(wide),
            nn.Linear(wide, narrow, bias=False),
            *after(narrow),
            nn.Linear(narrow, n_classes),
        )

    def forward(self, x: Tensor) -> Tensor | tuple[Tensor, list[Tensor]]:
        each = self.antenna(x.flatten(0, 1)).unflatten(0, x.shape[:2]).float()
        shares: Tensor = each.softmax(2).mean(1)
        if self.votes:
            ballots = torch.zeros_like(each).scatter(2, each.argmax(2, keepdim=True), 1)
            # Half a ballot, shared out by the mean probabilities, only breaks ties.
            shares = ballots.sum(1) + shares / 2
        joint = shares.clamp(min=1e-30).log()
        # The network learns from each antenna's own loss, never from the joint decision.
        return (joint.detach(), list(each.unbind(1))) if self.training else joint


def _build(task: Task, settings: Settings) -> Network:
    rx, _, samples = task.input_shape
    loss = SupervisedLoss([1 / rx] * rx)
    return Network(lambda: CooperativeCNN(samples, task.n_classes, settings), task, settings, loss)


MODEL = Model(
    "one CNN applied to each antenna, with a joint decision",
    sample_parameters(
        Parameter("decision", "average", "over the antennas", choices=("average", "vote"))
    ),
    _build,
)
