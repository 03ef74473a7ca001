"""A model, a loss, an optimizer and a metric."""

import torch
from radio import FEATURES_PER_SAMPLE
from torch import nn


class PointNet(nn.Module):
    """Averages learned functions of each sample. amcstudy fills in `num_classes`."""

    def __init__(self, num_classes=11, channels=32):
        super().__init__()
        self.points = nn.Sequential(
            nn.Conv1d(FEATURES_PER_SAMPLE, channels, 1),
            nn.ReLU(),
            nn.Conv1d(channels, channels, 1),
            nn.ReLU(),
        )
        self.output = nn.Sequential(nn.BatchNorm1d(channels), nn.Linear(channels, num_classes))

    def forward(self, x):
        return self.output(self.points(x).mean(2))


def focal(output, labels, gamma=2.0):
    """Lin et al., "Focal loss for dense object detection", ICCV 2017."""
    losses = nn.functional.cross_entropy(output, labels, reduction="none")
    doubt = (1 - torch.exp(-losses)).clamp(min=1e-6)
    return (doubt**gamma * losses).mean()


def nesterov(parameters, lr, momentum=0.9):
    return torch.optim.SGD(parameters, lr=lr, momentum=momentum, nesterov=True)


def worst_recall(labels, probabilities):
    right = probabilities.argmax(1) == labels
    return min(right[labels == each].mean() for each in set(labels))
